package cli

import (
	"cmp"
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/qilbee-tools/platform/contracts"
)

func (a *app) learning() *cobra.Command {
	return parent(
		"learning",
		"Read what the learning runtime is doing",
		a.learningStatus(),
		a.learningJobs(),
		a.learningReport(),
		a.learningReviews(),
	)
}

func (a *app) learningStatus() *cobra.Command {
	return a.command(
		"status",
		"Say whether the scope is learning, and if not, why",
		func(ctx context.Context, _ []string) error {
			status, err := a.client.RuntimeStatus(ctx)
			if err != nil {
				return err
			}
			s := status.Learning
			return a.print(s, func() {
				a.say("%s\n%s", field("readiness", s.Readiness.State), field("blocked by", commas(s.BlockedReasons)))
				a.say(
					"%s",
					field(
						"automation",
						fmt.Sprintf(
							"trials %t, reviews %t, archive %t, safety %t",
							s.Automation.Trials,
							s.Automation.Reviews,
							s.Automation.Archive,
							s.Automation.Safety,
						),
					),
				)
				if c := s.Capacity; c != nil {
					a.say(
						"%s",
						field(
							"jobs",
							fmt.Sprintf(
								"%d hot of at most %d, and %d archived",
								c.HotJobs,
								c.MaximumHotJobs,
								c.ArchivedJobs,
							),
						),
					)
				}
				if s.LastPass != nil && len(s.LastPass.Blocked) > 0 {
					a.say("%s", field("last pass", commas(s.LastPass.Blocked)))
				}
				if len(s.BlockedReasons) > 0 {
					a.note("next: %s", s.Readiness.NextStep)
				}
			})
		},
	)
}

func (a *app) learningJobs() *cobra.Command {
	var hot bool
	command := a.command("jobs", "List the trials, oldest first", func(ctx context.Context, _ []string) error {
		return printList(
			a,
			a.client.LearningJobs(ctx, hot),
			"JOB\tPROCEDURE\tREVISION\tREVIEWS\tATTEMPTS\tSTATE\tCUTOFF\tARCHIVED",
			func(j contracts.LearningJob) []any {
				return []any{
					j.ID,
					j.Procedure,
					j.Candidate.Short(),
					j.Reviews,
					fmt.Sprintf("%d of %d", len(j.Outcomes), 2*j.Pairs),
					jobState(j),
					j.Cutoff,
					j.Snapshot != "",
				}
			},
		)
	})
	command.Flags().BoolVar(&hot, "hot", false, "only those that are not archived")
	return command
}

func jobState(job contracts.LearningJob) string {
	if job.Decision != nil {
		return string(job.Decision.Status)
	}
	return string(job.Stage)
}

func (a *app) learningReport() *cobra.Command {
	return a.command(
		"report JOB",
		"Show a trial's attempts and its verdict",
		func(ctx context.Context, args []string) error {
			r, err := a.client.LearningReport(ctx, args[0])
			if err != nil {
				return err
			}
			if a.json {
				return a.print(r, nil)
			}
			a.say("job %s, of %s %s: %s", oneLine(r.ID), r.Procedure, r.Candidate.Short(), jobState(r.LearningJob))
			if d := r.Decision; d != nil && d.Effect != nil {
				a.say(
					"effect %.3f over %d pairs, with a lower bound of %.3f at alpha %g",
					*d.Effect,
					r.Pairs,
					*d.Uncertainty.LowerBound,
					d.Uncertainty.Alpha,
				)
			}
			if r.SafetyEvaluationRef != "" {
				a.say("a safety signal from it revoked the revision")
			}
			return printTable(
				a,
				r.Attempts,
				"\nATTEMPT\tPAIR\tARM\tSTATE\tOUTCOME",
				func(at contracts.LearningAttempt) []any {
					arm, outcome := "baseline", string(at.Outcome)
					if at.Treatment {
						arm = "treatment"
					}
					if at.Late {
						outcome += " (late, and not counted)"
					}
					return []any{at.Number, at.Pair, arm, at.State, outcome}
				},
			)
		},
	)
}

func (a *app) learningReviews() *cobra.Command {
	return a.command(
		"reviews",
		"List the adoptions, and when each must be reviewed",
		func(ctx context.Context, _ []string) error {
			return printList(
				a,
				a.client.LearningReviews(ctx),
				"JOB\tDUE AT\tDUE\tREASONS\tUNDER REVIEW BY",
				func(r contracts.LearningReview) []any {
					return []any{
						r.JobID,
						r.Schedule.DueAt,
						r.Due,
						join(r.Reasons),
						*cmp.Or(r.Schedule.NextJobID, new(string)),
					}
				},
			)
		},
	)
}

// showProcedure shows a revision with its standing. With no reference, it is the recommended one, if any is.
func (a *app) showProcedure(ctx context.Context, name, reference string, sourceOnly bool) error {
	p, err := a.client.Procedure(ctx, name, reference)
	if err != nil {
		return err
	}
	return a.print(p, func() {
		if sourceOnly {
			fmt.Fprint(a.verbatim(), p.Artifact.Source)
			return
		}
		advice := "not recommended"
		if p.Recommended {
			advice = "recommended until " + oneLine(p.ExpiresAt)
		} else if len(p.Reasons) > 0 {
			advice += ": " + join(p.Reasons)
		}
		a.say(
			"procedure %s is %s, and %s\n\n%s\n\n%s",
			name,
			p.Standing,
			advice,
			field("artifact", string(p.Artifact.Digest)),
			indent("  ", p.Artifact.Source),
		)
	})
}
