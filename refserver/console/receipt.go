package console

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/gateway/client"
	"github.com/qilbee-tools/platform/qilbee/invocation"
)

// A page waits newsWait for a running call's first logs or progress, and then newsPause for the rest.
const newsWait, newsPause = time.Second, 100 * time.Millisecond

type receiptPage struct {
	contracts.Receipt
	Input                   part[json.RawMessage]
	InputFiles, OutputFiles []callFile
	Progress                *contracts.Progress
	Tree                    []childCall
	// InDoubt is false for a call that is pending only because it has just been made.
	InDoubt bool
	// Stoppable is whether this key may cancel it.
	Stoppable bool
	Next      nextSteps

	// Sent is the form that was just sent, if it is to be shown again.
	Sent string
	// Overtaken is whether the call had ended before this visitor's resolve came.
	Overtaken bool
	Added     *contracts.AddedCase
}

// nextSteps are what this key can make of a call.
type nextSteps struct {
	Repair, Case bool
	// NeedsRequests is whether both take recorded requests, which only the command line can give.
	NeedsRequests bool
	EndsCanary    bool
	DevelopmentID string
	// Waiting are the revisions that a new case would make stale.
	Waiting part[contracts.Page[contracts.Evaluation]]
	// Broken is set for a failed call of a tool that pins a revoked child, which no model can repair.
	Broken *contracts.BrokenTool
}

func inDoubt(r contracts.Receipt) bool {
	return r.State == contracts.StateUnknown && !invocation.Starting(r, time.Now())
}

func showReceipt(v *visit) error { return v.showCall(receiptPage{}) }

// showCall completes a page that says what became of a form.
func (v *visit) showCall(page receiptPage) error {
	receipt, err := v.api.Status(v.ctx, v.r.PathValue("id"), 0)
	if err != nil {
		return err
	}
	page.Receipt, page.InDoubt = receipt, inDoubt(receipt)
	if !receipt.State.Final() {
		v.autoRefresh()
		own := receipt.Caller == v.Me.Subject && v.Can(contracts.CanInvoke, contracts.CanDevelop)
		page.Stoppable = !receipt.CancelRequested && (own || v.Can(contracts.CanResolve))
		if !page.InDoubt {
			page.Logs, page.Progress = v.newsOf(receipt.ID)
		}
	}
	if !receipt.PayloadErased && !receipt.Recovered {
		given, err := v.api.Input(v.ctx, receipt.ID)
		page.Input, page.InputFiles = read(given.Input, err), v.linked(receipt.ID, "input", inputFiles(given.Input))
		page.Next = v.nextSteps(receipt)
	}
	page.OutputFiles = v.linked(receipt.ID, "output", outputFiles(receipt))
	page.Tree = v.childrenOf(receipt, new(rowsPerPage))
	return v.show("receipt", "Call of "+receipt.Tool, page)
}

// newsOf is what a running call has said so far. Its stream has no end until the call has one.
func (v *visit) newsOf(id string) (string, *contracts.Progress) {
	ctx, cancel := context.WithTimeout(v.ctx, newsWait)
	defer cancel()
	var logs strings.Builder
	var progress *contracts.Progress
	var pause *time.Timer
	for event, err := range v.api.Events(ctx, id) {
		if err != nil {
			break
		}
		if pause == nil {
			pause = time.AfterFunc(newsPause, cancel)
		}
		logs.WriteString(event.Logs)
		if event.Progress != nil {
			progress = event.Progress
		}
	}
	return logs.String(), progress
}

func (v *visit) nextSteps(r contracts.Receipt) (next nextSteps) {
	failed, acts := r.State == contracts.StateFailed, v.Can(contracts.CanDevelop, contracts.CanPublish)
	if r.Hidden || r.Release == nil || (!failed && (r.State != contracts.StateSucceeded || !acts)) {
		return next
	}
	next.NeedsRequests, next.DevelopmentID = r.Hosts != nil, client.NewID()
	if v.Can(contracts.CanRead) {
		head, err := v.toolHead(r.Tool)
		if err != nil || head.Tool.Archived != nil || head.Tool.Release == nil {
			return nextSteps{}
		}
		next.NeedsRequests, next.EndsCanary = head.Current.Tree.Network, head.Tool.Canary != nil
		if failed && head.Broken != nil && head.Broken.Child != "" {
			next.Broken = head.Broken
		}
	}
	lostChild := next.Broken != nil || (failed && slices.ContainsFunc(r.RefusedChildren, wasRevoked))
	next.Repair, next.Case = v.Can(contracts.CanDevelop) && !lostChild, v.Can(contracts.CanPublish)
	if next.Case {
		next.Waiting = read(v.api.Waiting(v.ctx, r.Tool, contracts.PageRequest{Limit: recentRows}))
	}
	return next
}

func wasRevoked(child contracts.ChildRefusal) bool {
	return contracts.Code(child.Error.Code) == contracts.ArtifactRevoked
}

// Signed reports whether the call's state is one that its executor signed.
func (p receiptPage) Signed() bool {
	return p.Evidence != nil && p.State.Final() && p.State != contracts.StateAbandoned
}
