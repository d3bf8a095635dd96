package chaos_test

import (
	"bytes"
	"context"
	"errors"
	"math"
	"os"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/gateway/client"
)

// errGivenUp ends a call whose only request was refused.
var errGivenUp = errors.New("the ID was given up")

// denial is a client's report that nothing ran under an ID.
type denial struct {
	id  string
	err error
	// until is the length of the effects file that must have no start of the ID.
	until int64
}

// callOnce makes one call of the client, with its retries, and keeps any denial for verifyDenials (I12).
func (l *workload) callOnce(ctx context.Context, via *client.Client, c *call) (contracts.Receipt, error) {
	c.mu.Lock()
	c.sends++
	givenUp := c.givenUp
	c.mu.Unlock()
	if givenUp {
		return contracts.Receipt{}, errGivenUp
	}
	before := must(os.Stat(l.effectsFile)).Size()
	receipt, err := via.Call(ctx, c.id, c.request)
	if errors.Is(err, contracts.OutcomeUnknown) {
		l.unknowns.Add(1)
		return receipt, err
	}
	refusal, refused := errors.AsType[*contracts.Error](err)
	if !refused {
		return receipt, err
	}

	c.mu.Lock()
	givenUp = c.sends == 1
	c.givenUp = c.givenUp || givenUp
	c.mu.Unlock()
	switch {
	// A caller believes the refusal of an ID's only request, and moves on. So the ID must never start.
	case givenUp:
		l.deny(denial{c.id, err, math.MaxInt64})
		time.Sleep(min(refusal.RetryAfter, time.Second)) // or an outage would use up the calls
		return receipt, errGivenUp
	// A gateway's own overloaded and unavailable speak for one request. Any other says that the ID was unused.
	case refusal.RetryAfter == 0 || !contracts.IsAny(err, contracts.Overloaded, contracts.Unavailable):
		l.deny(denial{c.id, err, before})
	}
	return receipt, err
}

func (l *workload) deny(d denial) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.denials = append(l.denials, d)
}

// verifyDenials holds every report that nothing ran to the effects file.
func (l *workload) verifyDenials() {
	started, offset := map[string]int64{}, int64(0)
	for line := range bytes.Lines(must(os.ReadFile(l.effectsFile))) {
		if id, isStart := bytes.CutPrefix(bytes.TrimSpace(line), []byte("start:")); isStart {
			started[string(id)] = offset
		}
		offset += int64(len(line))
	}
	for _, d := range l.denials {
		if at, ran := started[d.id]; ran && at < d.until {
			l.Errorf("%s ran, but the client reported that nothing did: %v", d.id, d.err)
		}
	}
}
