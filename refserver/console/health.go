package console

import (
	"slices"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/canary"
)

const (
	// timedCalls is how many of a tool's latest calls its latency is taken from.
	timedCalls = 200
	// Only the first few groups come with inputs, since each input is a read.
	groupsWithInputs, inputsPerGroup = 5, 3
)

type healthPage struct {
	toolHead
	Canaries part[contracts.ToolCanaries]
	// Replay is the running canary's latest.
	Replay answers
	// Barred is why the policy needs another person to promote it.
	Barred  string
	Latency part[[]latency]
	// Release is the one whose failures are shown.
	Release  int
	Failures part[[]failureGroup]
}

// Canary is the one that is running, else the last.
func (p healthPage) Canary() *contracts.CanaryStatus {
	if running := p.Canaries.Value.Running; running != nil {
		return running
	}
	return p.Canaries.Value.LastEnded
}

func (healthPage) StopAt() int { return canary.StopAt }

// FailureRate is of the calls that say something of the revision.
func (healthPage) FailureRate(arm contracts.ArmCounts) string {
	if arm.Succeeded+arm.Failed == 0 {
		return "–"
	}
	return share(arm.Failed, arm.Succeeded+arm.Failed).String()
}

func (p healthPage) Earlier() int { return p.Release - 1 }

func showHealth(v *visit) error {
	head, err := v.toolHead(v.r.PathValue("tool"))
	if err != nil {
		return err
	}
	number, err := v.number("release")
	if err != nil {
		return err
	}
	name := head.Tool.Name
	page := healthPage{toolHead: head, Canaries: read(v.api.Canaries(v.ctx, name))}
	if running := page.Canaries.Value.Running; running != nil {
		page.Replay.Replay, _ = v.api.LastReplay(v.ctx, running.Decision) // without it, a promotion asks again
		if v.Can(contracts.CanPublish) {
			page.Barred = v.barredFromPromoting(*running, page.Replay)
		}
		v.autoRefresh()
	}
	filter := contracts.CallFilter{Tool: name, Released: true}
	calls, err := v.api.Calls(v.ctx, filter, contracts.PageRequest{Limit: timedCalls})
	page.Latency = read(latenciesOf(calls.Items), err)
	failures, err := v.api.Failures(v.ctx, name, number)
	page.Release, page.Failures = failures.Release, read(v.withSamples(failures.Groups), err)
	return v.show("health", "Health of "+name, page)
}

// barredFromPromoting is empty if it cannot tell. The API then has the last word.
func (v *visit) barredFromPromoting(running contracts.CanaryStatus, a answers) string {
	e, err := v.api.Evaluation(v.ctx, running.Decision, 0)
	if err != nil {
		return ""
	}
	policy, _ := v.api.Policy(v.ctx, running.Tool)
	return v.barred(e, policy.Parameters, a)
}

// A latency sums up the times of the calls that one release, or a canary beside it, served.
type latency struct {
	Release              int
	Canary               bool
	Calls                int
	Median, P95, Slowest *int64
}

// latenciesOf keeps the order of the calls, so the newest release is first.
func latenciesOf(calls []contracts.CallSummary) (rows []latency) {
	times := map[latency][]int64{}
	for _, call := range calls {
		if call.WallMS == nil || call.Release == nil {
			continue
		}
		row := latency{Release: *call.Release, Canary: call.Canary != ""}
		if times[row] == nil {
			rows = append(rows, row)
		}
		times[row] = append(times[row], *call.WallMS)
	}
	for i, row := range rows {
		sorted := slices.Sorted(slices.Values(times[row]))
		rank := func(percentile int) *int64 { return &sorted[(len(sorted)*percentile+99)/100-1] }
		rows[i] = latency{row.Release, row.Canary, len(sorted), rank(50), rank(95), rank(100)}
	}
	return rows
}

type failureGroup struct {
	contracts.FailureGroup
	Calls []sampleCall
}

// A sampleCall has no input if that was not read, or is gone.
type sampleCall struct {
	ID    string
	Input string
}

func (g failureGroup) Tone() string {
	switch g.Kind {
	case contracts.FailureBug:
		return "bad"
	case contracts.FailurePlatform, contracts.FailureChild:
		return "warn"
	default:
		return "plain"
	}
}

func (g failureGroup) Meaning() string {
	return map[contracts.FailureKind]string{
		contracts.FailureBug:      "The tool's own fault",
		contracts.FailureRaised:   "The tool raised it on purpose",
		contracts.FailureCaller:   "A caller's mistake",
		contracts.FailureChild:    "A tool that it calls failed",
		contracts.FailurePlatform: "The fault of an executor's machine",
		contracts.FailureUnknown:  "Its records were gone before it was grouped",
	}[g.Kind]
}

func (v *visit) withSamples(groups []contracts.FailureGroup) (shown []failureGroup) {
	for i, group := range groups {
		row := failureGroup{FailureGroup: group}
		for j, id := range group.Samples {
			sample := sampleCall{ID: id}
			if i < groupsWithInputs && j < inputsPerGroup {
				if call, err := v.api.Input(v.ctx, id); err == nil {
					sample.Input = spellOut(compactJSON(call.Input))
				}
			}
			row.Calls = append(row.Calls, sample)
		}
		shown = append(shown, row)
	}
	return shown
}

func promoteCanary(v *visit) error {
	accepted := v.publishRequest()
	promotion := contracts.CanaryPromotion{AcceptChanges: accepted.AcceptChanges, Replay: accepted.Replay}
	published, err := v.api.PromoteCanary(v.ctx, v.r.PathValue("tool"), v.r.PathValue("canary"), promotion)
	if err != nil {
		v.refusal = err
		return showHealth(v)
	}
	return v.redirectToRelease(published)
}

func stopCanary(v *visit) error {
	if _, err := v.api.StopCanary(v.ctx, v.r.PathValue("tool"), v.r.PathValue("canary")); err != nil {
		v.refusal = err
		return showHealth(v)
	}
	return v.redirect(v.Link("tools", v.r.PathValue("tool"), "health"))
}
