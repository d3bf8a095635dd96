package caserun

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/qilbee-tools/platform/contracts"
)

func TestQuickCasesGetMorePlaces(t *testing.T) {
	took := func(ms int64) contracts.CaseRun {
		return contracts.CaseRun{Usage: contracts.Usage{WallMS: &ms, CPUMS: &ms, MaxRSSBytes: new(int64)}}
	}
	for name, c := range map[string]struct {
		last    contracts.CaseResult
		ceiling int64
		want    int
	}{
		"quick":         {last: contracts.CaseResult{Candidate: took(3)}, want: 5},
		"slow":          {last: contracts.CaseResult{Candidate: took(900)}, want: 3},
		"slow baseline": {last: contracts.CaseResult{Candidate: took(3), Baseline: new(took(900))}, want: 3},
		"unknown":       {want: 3},
		"a ceiling":     {last: contracts.CaseResult{Candidate: took(3)}, ceiling: 20, want: 3},
	} {
		synctest.Test(t, func(t *testing.T) {
			places := new(Spares).Places("acme", contracts.PolicySpec{MaxP95WallMS: c.ceiling})
			places.Note(c.last)
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			defer cancel()
			got := 0
			for places.Take(ctx) != nil {
				got++
			}
			if got != c.want {
				t.Errorf("%s: %d places, want %d", name, got, c.want)
			}
		})
	}
}
