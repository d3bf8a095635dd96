package replay_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/replay"
)

// behaviour is a revision's next run.
type behaviour func() replay.Run

func answers(value any) replay.Run { return replay.Run{Output: fmt.Append(nil, value)} }

func always(value any) behaviour { return func() replay.Run { return answers(value) } }

func taking(ms int64) behaviour {
	return func() replay.Run { return replay.Run{Output: []byte("1"), CPUMS: ms} }
}

func fails() replay.Run { return replay.Run{Failure: contracts.FailException} }

func chance(random *rand.Rand, p float64, odd, usual behaviour) behaviour {
	return func() replay.Run {
		if random.Float64() < p {
			return odd()
		}
		return usual()
	}
}

// clock ticks once in so many readings.
func clock(readings int) behaviour {
	n := 0
	return func() replay.Run {
		n++
		return answers(n / readings)
	}
}

type pair struct {
	release, candidate behaviour
	needed, runs       int
}

func (p *pair) Release() (replay.Run, error)   { return p.run(p.release), nil }
func (p *pair) Candidate() (replay.Run, error) { return p.run(p.candidate), nil }
func (p *pair) Needed() int                    { return p.needed }

func (p *pair) run(b behaviour) replay.Run {
	p.runs++
	return b()
}

func (p *pair) replay(inputs int, failuresOnly bool) contracts.ReplayCounts {
	findings := make([]replay.Finding, inputs)
	for i := range findings {
		findings[i].Old = p.release()
	}
	for i := range findings {
		findings[i].New = p.candidate()
		findings[i], _ = replay.Examine(findings[i], failuresOnly, p)
	}
	replay.Settle(findings)
	return replay.Count(findings)
}

func TestOneInput(t *testing.T) {
	type counts = contracts.ReplayCounts
	unknown := func() replay.Run { return replay.Run{Unknown: true} }
	ticking := clock(1)
	for name, test := range map[string]struct {
		release, candidate   behaviour
		failuresOnly, noTime bool
		want                 counts
	}{
		"the same":               {release: always(1), candidate: always("1.0"), want: counts{Same: 1}},
		"another answer":         {release: always(1), candidate: always(2), want: counts{Changed: 1}},
		"a new failure":          {release: always(1), candidate: fails, want: counts{Changed: 1}},
		"a mended failure":       {release: fails, candidate: always(1), want: counts{Failing: 1}},
		"close floats":           {release: always("[0.3]"), candidate: always("[0.30000000000000004]"), want: counts{Same: 1}},
		"tiny floats":            {release: always("1e-20"), candidate: always("2e-20"), want: counts{Changed: 1}},
		"close integers":         {release: always(1 << 60), candidate: always(1<<60 + 1), want: counts{Changed: 1}},
		"true is not 1":          {release: always(true), candidate: always(1), want: counts{Changed: 1}},
		"far slower":             {release: taking(2), candidate: taking(1000), want: counts{Changed: 1}},
		"slower, but quick":      {release: taking(2), candidate: taking(999), want: counts{Same: 1}},
		"slow, as it was":        {release: taking(50), candidate: taking(4000), want: counts{Same: 1}},
		"a clock":                {release: ticking, candidate: ticking, want: counts{Noisy: 1}},
		"a clock that fails now": {release: ticking, candidate: fails, want: counts{Changed: 1}},
		"an unknown candidate":   {release: always(1), candidate: unknown, want: counts{Unknown: 1}},
		"no time to confirm":     {release: always(1), candidate: always(2), noTime: true, want: counts{Changed: 1}},
		"paired, another answer": {release: always(1), candidate: always(2), failuresOnly: true, want: counts{Same: 1}},
		"paired, a new failure":  {release: always(1), candidate: fails, failuresOnly: true, want: counts{Changed: 1}},
	} {
		p := pair{release: test.release, candidate: test.candidate, needed: replay.Convincing}
		if test.noTime {
			p.needed = 0
		}
		if got := p.replay(1, test.failuresOnly); got != test.want {
			t.Errorf("%s: got %+v, want %+v", name, got, test.want)
		}
	}
}

func TestAnswersThatAgreeNeedNoMoreRuns(t *testing.T) {
	p := pair{release: always(1), candidate: always(1), needed: replay.Convincing}
	if got := p.replay(200, false); got.Same != 200 || p.runs != 0 {
		t.Errorf("got %+v after %d reruns", got, p.runs)
	}
}

func TestAnOldAnswerOfTheCalendarHidesNoChange(t *testing.T) {
	for today, want := range map[int]replay.Class{2: replay.Same, 3: replay.Changed} {
		p := &pair{release: always(2), candidate: always(today), needed: replay.Convincing}
		found, _ := replay.Examine(replay.Finding{Old: answers(1), New: answers(today)}, false, p)
		if found.Class != want {
			t.Errorf("the candidate answers %d: got %+v", today, found)
		}
	}
}

func TestChanceSeldomHoldsUpATool(t *testing.T) {
	const trials = 200
	random := rand.New(rand.NewPCG(1, 23))
	for _, p := range []float64{0.002, 0.01, 0.1, 0.2, 0.3, 0.5} {
		for kind, odd := range map[string]behaviour{"answer": always(1), "failure": fails} {
			for _, inputs := range []int{1, 200} {
				coin, held := chance(random, p, odd, always(0)), 0
				for range trials {
					if (&pair{release: coin, candidate: coin, needed: replay.Convincing}).replay(
						inputs,
						false,
					).Changed > 0 {
						held++
					}
				}
				if held > trials/100 {
					t.Errorf("an odd %s with the chance %v, on %d inputs: held up %d times", kind, p, inputs, held)
				}
			}
		}
	}
}

func TestNoClockHoldsUpATool(t *testing.T) {
	for readings := 1; readings < 500; readings += 1 + readings/10 {
		shared := clock(readings)
		if got := (&pair{release: shared, candidate: shared, needed: replay.Convincing}).replay(
			200,
			false,
		); got.Changed > 0 {
			t.Errorf("a tick in %d readings: %+v", readings, got)
		}
	}
}

func TestACandidateThatAloneIsErraticIsHeldUp(t *testing.T) {
	erratic := chance(rand.New(rand.NewPCG(2, 23)), 0.1, fails, always(0))
	if got := (&pair{release: always(0), candidate: erratic, needed: replay.Convincing}).replay(
		200,
		false,
	); got.Changed == 0 {
		t.Errorf("got %+v", got)
	}
}

func TestASampleIsVaried(t *testing.T) {
	var sample replay.Sample
	add := func(id, caller, input string, state contracts.State, code contracts.FailureCode) {
		sample.Add(contracts.CallSummary{ID: id, Caller: caller, State: state, Code: code}, input)
	}
	add("failed", "busy", "bad", contracts.StateFailed, contracts.FailException)
	add("slow", "busy", "slow", contracts.StateFailed, contracts.FailTimeout)
	add("cancelled", "busy", "0", contracts.StateCancelled, "")
	for i := range 5000 {
		add(fmt.Sprint("busy-", i), "busy", fmt.Sprint(i/10), contracts.StateSucceeded, "")
	}
	add("rare", "rare", "rare", contracts.StateSucceeded, "")
	got := sample.Calls()
	if len(got) != 200 || !slices.Equal(got[:3], []string{"busy-0", "rare", "busy-10"}) || got[199] != "failed" ||
		slices.Contains(got, "slow") {
		t.Errorf("got %v", got)
	}
}
