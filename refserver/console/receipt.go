package console

import "github.com/qilbee-tools/platform/contracts"

type receiptPage struct {
	contracts.Receipt
	Tree []childCall
	// Stoppable is whether this key may cancel it.
	Stoppable bool
}

type childCall struct {
	contracts.Receipt
	Link string
	Tree []childCall
	Err  error
}

func showReceipt(v *visit) error {
	receipt, err := v.api.Status(v.ctx, v.r.PathValue("id"), 0)
	if err != nil {
		return err
	}
	if receipt.State == contracts.StateRunning {
		v.autoRefresh()
	}
	own := receipt.Caller == v.Me.Subject && v.Can(contracts.CanInvoke, contracts.CanDevelop)
	stoppable := !receipt.State.Final() && !receipt.CancelRequested && (own || v.Can(contracts.CanResolve))
	return v.show("receipt", "Call of "+receipt.Tool, receiptPage{receipt, v.childrenOf(receipt), stoppable})
}

// childrenOf reads a whole tree, which the limits of a composition keep small.
func (v *visit) childrenOf(parent contracts.Receipt) (children []childCall) {
	for _, id := range parent.Children {
		child, err := v.api.Status(v.ctx, id, 0)
		child.ID, child.Output, child.Logs = id, nil, ""
		children = append(children, childCall{child, v.Link("calls", id), v.childrenOf(child), err})
	}
	return children
}

func cancelCall(v *visit) error {
	_, err := v.api.Cancel(v.ctx, v.r.PathValue("id"))
	return v.returnTo("calls", showReceipt, err)
}

func resolveCall(v *visit) error {
	_, err := v.api.Resolve(v.ctx, v.r.PathValue("id"), v.Field("reason"))
	return v.returnTo("calls", showReceipt, err)
}

// returnTo ends an action on the call or development in the path: it goes to its page, with any refusal.
func (v *visit) returnTo(section string, show func(*visit) error, refusal error) error {
	if refusal != nil {
		v.refusal = refusal
		return show(v)
	}
	return v.redirect(v.Link(section, v.r.PathValue("id")))
}
