package console

import (
	"slices"

	"github.com/qilbee-tools/platform/contracts"
)

// A childCall is a request that a composite made. One that was refused has no ID.
type childCall struct {
	contracts.Receipt
	Link string
	Tree []childCall
	// Unread is whether the page had read too many to read this one.
	Unread bool
	Err    error
}

// childrenOf lists a call's requests in their order, and reads as many receipts as there are reads left.
func (v *visit) childrenOf(parent contracts.Receipt, reads *int) (children []childCall) {
	for _, id := range parent.Children {
		child := childCall{Link: v.Link("calls", id), Unread: *reads == 0}
		if !child.Unread {
			*reads--
			child.Receipt, child.Err = v.api.Status(v.ctx, id, 0)
			child.Tree = v.childrenOf(child.Receipt, reads)
		}
		child.ID, child.Output, child.Logs = id, nil, ""
		children = append(children, child)
	}
	for _, refusal := range parent.RefusedChildren {
		at := min(max(refusal.Number-1, 0), len(children))
		children = slices.Insert(children, at, refusedCall(refusal.Tool, refusal.Error))
	}
	if parent.Evidence == nil {
		return children
	}
	// Of a request that its executor refused, only the code is kept.
	for _, code := range parent.Evidence.Refusals {
		if !slices.ContainsFunc(
			parent.RefusedChildren,
			func(r contracts.ChildRefusal) bool { return r.Error.Code == code },
		) {
			children = append(children, refusedCall("", contracts.Failure{Code: code, Message: executorRefusals[code]}))
		}
	}
	return children
}

var executorRefusals = map[contracts.FailureCode]string{
	contracts.FailureCode(contracts.NotFound):      "it asked for a tool that it does not declare",
	contracts.FailureCode(contracts.LimitExceeded): "a child's input was too large",
	contracts.FailureCode(contracts.InvalidInput):  "a child's input was malformed, or held a secret or an unknown file",
}

func refusedCall(tool string, why contracts.Failure) childCall {
	return childCall{Receipt: contracts.Receipt{Tool: tool, Result: contracts.Result{Error: &why}}}
}
