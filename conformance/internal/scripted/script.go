package scripted

import (
	"encoding/json"

	"github.com/qilbee-tools/platform/contracts"
)

// Action is what to do with a call. The zero value returns the input's value.
type Action string

// The other actions.
const (
	// Hold runs until Finish or a cancel.
	Hold Action = "hold"
	Fail Action = "fail"
	// Wrong returns something else than the value.
	Wrong Action = "wrong"
	// Unmetered succeeds with null usage.
	Unmetered Action = "unmetered"
	// Lose reports that the executor lost the call.
	Lose Action = "lose"
	// Starve times out having hardly used a processor.
	Starve Action = "starve"
	// Delayed and Killed fail, with the codes that blame the executor's machine.
	Delayed Action = "delayed"
	Killed  Action = "killed"
	// HelperKilled returns the value, and reports that one of its processes was killed from outside.
	HelperKilled Action = "helper-killed"
	// Echo returns the value, where a source says otherwise for the rest.
	Echo Action = "echo"
	// Claim returns the file that the input Writes, and does not have its bytes.
	Claim Action = "claim"
)

// Contradictions are actions whose reports are well signed, and say what cannot be so.
var Contradictions = map[Action]struct {
	Outcome contracts.Outcome
	Result  contracts.Result
}{
	"invented-code":         {contracts.OutcomeFailed, failure("gremlins")},
	"failed-without-error":  {contracts.OutcomeFailed, contracts.Result{}},
	"failed-unstarted":      {contracts.OutcomeFailed, failure(contracts.FailExecutorBusy)},
	"unstarted-timeout":     {contracts.OutcomeNotStarted, failure(contracts.FailTimeout)},
	"cancelled-with-output": {contracts.OutcomeCancelled, contracts.Result{Output: []byte(`1`)}},
	"succeeded-with-error": {
		contracts.OutcomeSucceeded,
		contracts.Result{Output: []byte(`1`), Error: failure(contracts.FailException).Error},
	},
}

func failure(code contracts.FailureCode) contracts.Result {
	return contracts.Result{Error: &contracts.Failure{Code: code, Message: "as scripted"}}
}

// Input is a call's input. A server names operations as it likes, so Tag tells calls apart.
type Input struct {
	Tag   string          `json:"tag"`
	Do    Action          `json:"do,omitzero"`
	Value json.RawMessage `json:"value,omitzero"`
	// Children are called in turn before the action. Their failures are all caught.
	Children []Step `json:"children,omitzero"`
	// Writes, if set, is the content of a file to return in place of the value.
	Writes string `json:"writes,omitzero"`
	Logs   string `json:"logs,omitzero"`
	// Output is given to a scorer.
	Output json.RawMessage `json:"output,omitzero"`
}

// Source is a tool's source, as JSON.
type Source struct {
	Revision string `json:"revision"`
	// On overrides the action for some tags.
	On map[string]Action `json:"on,omitzero"`
	// Otherwise, if set, is the action for the rest.
	Otherwise Action `json:"otherwise,omitzero"`
	// Requests are by tag. Any other call makes none.
	Requests map[string]Requests `json:"requests,omitzero"`
	// Calls and Secrets are what it declares.
	Calls   []string `json:"calls,omitzero"`
	Secrets []string `json:"secrets,omitzero"`
	// Scores, if set, makes the tool a scorer, which looks up the JSON of its output argument.
	Scores map[string]float64 `json:"scores,omitzero"`
}

// Faults are ways to misbehave. The zero value has none.
type Faults struct {
	// DropReports hangs up in place of every report, after acting on the request.
	DropReports bool
	// Truncate sends half of every report.
	Truncate bool
	// DelayDispatch counts a dispatch and hangs up, and acts on it only at Deliver.
	DelayDispatch bool
	// IgnoreCancel answers a cancel as if it were a status query.
	IgnoreCancel bool
	// Full reports a capacity of 0.
	Full bool
	// OneSlot reports a capacity of 1, and while it holds a call, refuses any that is not a child.
	OneSlot bool
	// LowCeiling reports limits below any profile's.
	LowCeiling bool
	// OtherRuntime reports another runtime than the registered one.
	OtherRuntime bool
	// NoFiles reports no features. WithholdFiles hangs up when asked for a file, and AlterFiles gives other bytes.
	NoFiles, WithholdFiles, AlterFiles bool
	// AlterTicket changes the ticket of each report before it is signed, and AlterReport the report after.
	AlterTicket func(*contracts.Ticket)
	AlterReport func(*contracts.Report)
	// Arrived is called when a dispatch arrives, before anything else.
	Arrived func()
}
