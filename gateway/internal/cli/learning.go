package cli

import (
	"cmp"
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/qilbee-tools/platform/contracts"
)

func (a *app) learning() *cobra.Command {
	return newParent("learning", "Read what the learning runtime is doing",
		a.learningStatus(), a.learningJobs(), a.learningReport(), a.learningReviews())
}

func (a *app) learningStatus() *cobra.Command {
	cmd := newCommand("status", "Say whether the scope is learning, and if not, why")
	return a.withClient(cmd, func(ctx context.Context, _ []string) error {
		status, err := a.client.RuntimeStatus(ctx)
		if err != nil {
			return err
		}
		s := status.Learning
		return a.print(s, func() {
			a.sayField("readiness", "%s", s.Readiness.State)
			a.sayField("blocked by", "%s", commas(s.BlockedReasons))
			a.sayField("automation", "trials %t, reviews %t, archive %t, safety %t",
				s.Automation.Trials, s.Automation.Reviews, s.Automation.Archive, s.Automation.Safety)
			if c := s.Capacity; c != nil {
				a.sayField("jobs", "%d hot of at most %d, and %d archived", c.HotJobs, c.MaximumHotJobs, c.ArchivedJobs)
			}
			if s.LastPass != nil && len(s.LastPass.Blocked) > 0 {
				a.sayField("last pass", "%s", commas(s.LastPass.Blocked))
			}
			if len(s.BlockedReasons) > 0 {
				a.note("next: %s", s.Readiness.NextStep)
			}
		})
	})
}

func (a *app) learningJobs() *cobra.Command {
	var hot bool
	cmd := newCommand("jobs", "List the learning runtime's trials, oldest first")
	cmd.Flags().BoolVar(&hot, "hot", false, "list only the trials that are not archived")
	return a.withClient(cmd, func(ctx context.Context, _ []string) error {
		const header = "JOB\tPROCEDURE\tREVISION\tREVIEWS\tATTEMPTS\tSTATE\tCUTOFF\tARCHIVED"
		return printList(a, a.client.LearningJobs(ctx, hot), header, func(j contracts.LearningJob) []any {
			attempts, archived := fmt.Sprintf("%d of %d", len(j.Outcomes), 2*j.Pairs), j.Snapshot != ""
			return []any{j.ID, j.Procedure, j.Candidate.Short(), j.Reviews, attempts, jobState(j), j.Cutoff, archived}
		})
	})
}

func jobState(job contracts.LearningJob) string {
	if job.Decision != nil {
		return string(job.Decision.Status)
	}
	return string(job.Stage)
}

func (a *app) learningReport() *cobra.Command {
	cmd := newCommand("report JOB", "Show a trial's attempts and its verdict")
	return a.withClient(cmd, func(ctx context.Context, args []string) error {
		r, err := a.client.LearningReport(ctx, args[0])
		if err != nil {
			return err
		}
		if a.json {
			return a.print(r, nil)
		}
		a.say("job %s, of %s %s: %s", oneLine(r.ID), r.Procedure, r.Candidate.Short(), jobState(r.LearningJob))
		if d := r.Decision; d != nil && d.Effect != nil {
			a.say("effect %.3f over %d pairs, with a lower bound of %.3f at alpha %g",
				*d.Effect, r.Pairs, *d.Uncertainty.LowerBound, d.Uncertainty.Alpha)
		}
		if r.SafetyEvaluationRef != "" {
			a.say("a safety signal from it revoked the revision")
		}
		const header = "\nATTEMPT\tPAIR\tARM\tSTATE\tOUTCOME"
		return printTable(a, r.Attempts, header, func(at contracts.LearningAttempt) []any {
			arm, outcome := "baseline", string(at.Outcome)
			if at.Treatment {
				arm = "treatment"
			}
			if at.Late {
				outcome += " (late, and not counted)"
			}
			return []any{at.Number, at.Pair, arm, at.State, outcome}
		})
	})
}

func (a *app) learningReviews() *cobra.Command {
	cmd := newCommand("reviews", "List the adopted procedures, and when each must be reviewed")
	return a.withClient(cmd, func(ctx context.Context, _ []string) error {
		const header = "JOB\tDUE AT\tDUE\tREASONS\tUNDER REVIEW BY"
		return printList(a, a.client.LearningReviews(ctx), header, func(r contracts.LearningReview) []any {
			return []any{r.JobID, r.Schedule.DueAt, r.Due, join(r.Reasons), *cmp.Or(r.Schedule.NextJobID, new(string))}
		})
	})
}
