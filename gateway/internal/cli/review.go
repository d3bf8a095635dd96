package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/gateway/client"
)

// lastReview returns nil for a tool that has had none.
func (a *app) lastReview(ctx context.Context, tool string) (last *contracts.Review, err error) {
	for review, errList := range a.client.Reviews(ctx, tool) {
		last, err = &review, errList
		break
	}
	return last, err
}

func (a *app) logReviews(ctx context.Context, tool string) error {
	reviews, err := client.Collect(a.client.Reviews(ctx, tool))
	if err != nil {
		return err
	}
	return a.print(contracts.Page[contracts.Review]{Items: reviews}, func() {
		for _, review := range reviews {
			a.say("%s", describeReview(review))
			if review.Findings == nil {
				continue
			}
			for _, miss := range review.Findings.Misses {
				a.say("  case %d: %s",
					miss.Number, oneLine(strings.Join([]string{string(miss.Grade), miss.Invocation, miss.Note}, " ")))
			}
		}
	})
}

func describeReview(review contracts.Review) string {
	line := fmt.Sprintf("review of release %d at %s: %s", review.Release, oneLine(review.StartedAt), review.Verdict)
	switch f := review.Findings; {
	case review.Obstacle != "":
		line += ": " + review.Obstacle
	case f != nil:
		line += fmt.Sprintf(": %d passed, %d failed, %d unknown; %d left out as not fresh",
			f.Tally.Passed, f.Tally.Failed, f.Tally.Unknown, f.LeftOut)
	}
	return line
}

func describeFallback(r contracts.Release) string {
	return fmt.Sprintf("release %d is a fallback: a %s revoked artifact %s: %s",
		r.Number, r.Fallback.Cause, r.Fallback.From.Short(), oneLine(r.Fallback.Reason))
}
