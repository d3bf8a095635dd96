package meter

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/strictjson"
	"github.com/qilbee-tools/platform/storage"
)

const (
	// measures have what has been counted of a record, under its kind and ID, so that only a difference is added.
	measures storage.Table[measure] = "meter_measure"

	// The packages that keep these import this one.
	developments storage.Table[contracts.Development] = "development"
)

const (
	hiddenSuites = "hidden_suite"

	recordsPerScan = 4 // a suite may have 32 MiB
)

// surveyed are the kinds that are measured. Accounts store their place among them, so add only at the end.
var surveyed = []string{
	"artifact", "suite", hiddenSuites, "attached_cases", string(developments), "development_brief",
	"development_attempt",
}

// survey is a place among the records of those kinds.
type survey struct {
	Kind  int    `json:"kind"`
	After string `json:"after,omitzero"`
}

// measure is a record's size, or a development's attempts.
type measure struct {
	Bytes    int64     `json:"bytes,omitzero"`
	Attempts []attempt `json:"attempts,omitzero"`
}

type attempt struct {
	Tokens  int64 `json:"tokens"`
	Unknown int64 `json:"unknown,omitzero"`
}

func tokensOf(d contracts.Development) []attempt {
	attempts := make([]attempt, len(d.Attempts))
	for i, a := range d.Attempts {
		attempts[i] = attempt{Unknown: 1}
		if a.Tokens != nil {
			attempts[i] = attempt{Tokens: *a.Tokens}
		}
	}
	return attempts
}

func (st *step) countNotes(ctx context.Context) error {
	query := storage.Query{Index: storage.ByRank, Tenant: st.in.Tenant, Scope: st.in.Scope, Limit: recordsPerStep}
	rows, err := notes.Salvage(ctx, st.store, query)
	if err != nil {
		return err
	}
	st.unfinished = st.unfinished || len(rows) == recordsPerStep
	for _, row := range rows {
		if st.full() {
			break
		}
		n := row.Value
		st.account.Stored.add(n.Hidden, -n.Freed.Input-n.Freed.Result)
		if n.Kind != "" {
			key := storage.Key{Kind: n.Kind, Tenant: st.in.Tenant, Scope: st.in.Scope, ID: n.ID}
			record, err := st.store.Get(ctx, key)
			if err != nil && !errors.Is(err, storage.ErrNotFound) {
				return fmt.Errorf("read %s %q: %w", n.Kind, n.ID, err)
			}
			if err := st.measure(ctx, key, record.Value); err != nil {
				return err
			}
		}
		row.Rank, row.Due = "", time.Time{}
		row.Put(st.tx)
	}
	return nil
}

// survey measures every record once, since those from before there was a meter have no notes.
func (st *step) survey(ctx context.Context) error {
	at := &st.account.Survey
	for seen := 0; at.Kind >= 0 && at.Kind < len(surveyed); {
		if st.full() || seen >= recordsPerStep {
			st.unfinished = true
			break
		}
		records, err := st.store.Scan(ctx, storage.Query{
			Kind: surveyed[at.Kind], Tenant: st.in.Tenant, Scope: st.in.Scope, After: at.After, Limit: recordsPerScan,
		})
		if err != nil {
			return fmt.Errorf("scan %s: %w", surveyed[at.Kind], err)
		}
		for _, record := range records {
			if err := st.measure(ctx, record.Key, record.Value); err != nil {
				return err
			}
			at.After = record.ID
		}
		seen += len(records)
		if len(records) < recordsPerScan {
			*at = survey{Kind: at.Kind + 1}
		}
	}
	return nil
}

// measure counts how a record differs from when it was last measured.
func (st *step) measure(ctx context.Context, key storage.Key, value []byte) error {
	st.bytesRead += int64(len(value))
	id := key.Kind + "/" + key.ID
	if st.measured[id] {
		return nil
	}
	st.measured[id] = true
	row, err := measures.SalvageOne(ctx, st.store, st.in, id)
	if err != nil {
		return err
	}
	// What a damaged measure had counted is not known, and is taken to be right.
	was, known := row.Value, row.Damage == nil
	if key.Kind == string(developments) {
		var d contracts.Development
		if intact := strictjson.Unmarshal(value, &d) == nil; !intact {
			return nil
		}
		row.Value.Attempts = tokensOf(d)
		if known {
			st.countTokens(d, was.Attempts)
		}
	} else {
		row.Value.Bytes = int64(len(value))
		if known {
			st.account.Stored.add(key.Kind == hiddenSuites, row.Value.Bytes-was.Bytes)
		}
	}
	row.Put(st.tx)
	return nil
}

// countTokens adds what is new of each attempt's tokens to the day on which that began.
func (st *step) countTokens(d contracts.Development, counted []attempt) {
	for i, is := range tokensOf(d) {
		var was attempt
		if i < len(counted) {
			was = counted[i]
		}
		more := contracts.UsageAmounts{Tokens: is.Tokens - was.Tokens, UnmeasuredAttempts: is.Unknown - was.Unknown}
		st.add(d.Attempts[i].StartedAt, false, false, more)
	}
}
