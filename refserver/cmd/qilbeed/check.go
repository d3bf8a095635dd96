package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"strings"
	"time"
	"unicode"
	"unicode/utf16"

	"github.com/spf13/cobra"

	"github.com/qilbee-tools/platform/qilbee/integrity"
	"github.com/qilbee-tools/platform/qilbee/trials"
	"github.com/qilbee-tools/platform/refserver"
	"github.com/qilbee-tools/platform/storage"
	"github.com/qilbee-tools/platform/storage/postgres"
	"github.com/qilbee-tools/platform/storage/sqlite"
)

func checkCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "check",
		Short: "Verify every record in the database and every file, and name those that are damaged",
		Args:  cobra.NoArgs,
		Long: "Verify every record in the database and every file, and name those that are damaged. " +
			"It changes nothing, and servers can keep running.\n\n" +
			"Exit status: 0 if the database is whole, 1 if it is damaged, 2 if it could not all be checked.",
	}
	flags := newStoreFlags(command)
	asJSON := command.Flags().Bool("json", false, "print one JSON document")
	command.RunE = func(command *cobra.Command, _ []string) error {
		store, err := flags.open(command.Context(), postgres.OpenToRead, sqlite.OpenToRead)
		if err != nil {
			return err
		}
		walker, walks := store.(storage.Walker)
		if !walks {
			return errors.New("this database cannot list its records")
		}
		blobs, err := flags.openBlobs()
		if err != nil {
			return err
		}
		if os.Getenv("GOGC") == "" {
			debug.SetGCPercent(200) // a check keeps little, and allocates much
		}
		var report checkReport = textReport{}
		if *asJSON {
			report = new(jsonReport)
		}
		kinds := append(refserver.RecordKindsWith(blobs), trials.RecordKinds()...)
		walker = &progress{Walker: walker, printed: time.Now()}
		summary, err := integrity.Check(command.Context(), walker, kinds, report.damage)
		if err != nil {
			err = fmt.Errorf("the check stopped after %d records: %s", summary.Records, printable(err.Error()))
		}
		report.end(summary, err == nil)
		if err := errors.Join(err, store.Close()); err != nil || summary.Damaged == 0 {
			return err
		}
		os.Exit(1)
		return nil
	}
	return command
}

// progress says now and then how far a walk has got.
type progress struct {
	storage.Walker
	records int
	printed time.Time
}

func (p *progress) Walk(ctx context.Context, after storage.Key) ([]storage.Record, error) {
	if time.Since(p.printed) > 10*time.Second {
		fmt.Fprintf(os.Stderr, "read %d records so far\n", p.records)
		p.printed = time.Now()
	}
	records, err := p.Walker.Walk(ctx, after)
	p.records += len(records)
	return records, err
}

// checkReport prints damage as it is found, since there may be more of it than fits in memory.
type checkReport interface {
	damage(d integrity.Damage)
	end(summary integrity.Summary, complete bool)
}

type textReport struct{}

func (textReport) damage(d integrity.Damage) {
	fmt.Println(printable(fmt.Sprintf("%s %q (tenant %q, scope %q): %s", d.Kind, d.ID, d.Tenant, d.Scope, d.Fault)))
}

func (textReport) end(summary integrity.Summary, complete bool) {
	switch {
	case summary.Damaged > 0:
		const format = "%d of %d records are damaged. docs/runbooks/integrity.md says what to do.\n"
		fmt.Printf(format, summary.Damaged, summary.Records)
	case complete:
		fmt.Printf("All %d records are whole.\n", summary.Records)
	}
}

type jsonReport struct{ items int }

const jsonOpening = `{"damage":[`

func (r *jsonReport) damage(d integrity.Damage) {
	before := ","
	r.items++
	if r.items == 1 {
		before = jsonOpening
	}
	fmt.Print(before, "\n", encode(d))
}

func (r *jsonReport) end(summary integrity.Summary, complete bool) {
	if r.items == 0 {
		fmt.Print(jsonOpening)
	}
	const format = `],"complete":%t,"records":%d,"damaged":%d,"kinds":%s}` + "\n"
	fmt.Printf(format, complete, summary.Records, summary.Damaged, encode(summary.Kinds))
}

func encode(value any) string {
	encoded, _ := json.Marshal(value) // strings and numbers always encode
	return printable(string(encoded))
}

// printable keeps stored text from steering a terminal. It uses JSON's escapes, so a document still says the same.
func printable(text string) string {
	var safe strings.Builder
	for _, r := range text {
		if unicode.IsPrint(r) {
			safe.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&safe, `\u%04x`, unit)
		}
	}
	return safe.String()
}
