package console

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/contracts/schema"
	"github.com/qilbee-tools/platform/gateway/client"
)

var callRoutes = routes{
	"GET /scopes/{scope}/call":                             showCallForm,
	"GET /scopes/{scope}/calls":                            showCalls,
	"GET /scopes/{scope}/calls/{id}":                       showReceipt,
	"GET /scopes/{scope}/calls/{id}/files/{side}/{number}": serveFile,
	"POST /scopes/{scope}/calls/{id}/cancel":               cancelCall,
	"POST /scopes/{scope}/calls/{id}/resolve":              resolveCall,
	"POST /scopes/{scope}/calls/{id}/repair":               repairCall,
	"POST /scopes/{scope}/calls/{id}/case":                 addCaseFromCall,
	"GET /scopes/{scope}/unknown":                          showUnknown,
}

func (c *Console) routeLargeForms(mux *http.ServeMux) {
	mux.Handle("POST /scopes/{scope}/call", c.signedIn(c.withCallForm(call)))
}

const mostExamples = 5

// callWait is short, since the page of the receipt goes on asking. Tests lengthen it.
var callWait = 2 * time.Second

type callForm struct {
	// toolHead is empty for a key that may call but not read.
	toolHead
	ID              string
	ExpectedRelease int
	Input           *field
	Examples        []example
	// Used is whether a call has the form's ID.
	Used bool
	// Earlier is the ID of another call that the form made.
	Earlier string
	// Posted is whether the page answers the form itself.
	Posted bool
}

// An example is a visible case whose input can fill the form.
type example struct {
	Number  int
	Summary string
	input   json.RawMessage
}

func (v *visit) newCallForm() (*callForm, error) {
	form := &callForm{ID: v.Field("id"), Posted: v.r.Method == http.MethodPost}
	if name := v.Field("tool"); name != "" && v.Can(contracts.CanRead) {
		head, err := v.toolHead(name)
		if err != nil {
			return nil, err
		}
		form.toolHead = head
		form.ExpectedRelease = cmp.Or(head.Tool.Release, new(contracts.Release)).Number
	}
	form.Input = newForm(shapeOf(form.Current.InputSchema))
	return form, nil
}

func showCallForm(v *visit) error {
	if err := v.require(contracts.CanInvoke); err != nil {
		return err
	}
	// With the ID in the address, Back returns to the same ID, whether or not the browser kept the page.
	if v.Field("id") == "" {
		query := v.r.URL.Query()
		query.Set("id", client.NewID())
		return v.redirect(v.Link("call") + "?" + query.Encode())
	}
	if err := contracts.CheckID(v.Field("id")); err != nil {
		return err
	}
	form, err := v.newCallForm()
	if err != nil {
		return err
	}
	v.describe(form)
	input, err := v.startingInput(form)
	v.refusal = err
	if input == nil && !form.Input.HasControls() {
		input = json.RawMessage("{}")
	}
	form.Input.fill(input)
	return v.showForm(form)
}

// startingInput is that of the call which the form has made, or else what its address asks for.
func (v *visit) startingInput(form *callForm) (json.RawMessage, error) {
	switch {
	case form.Used:
		earlier, _ := v.api.Input(v.ctx, form.ID) // it may have been erased
		return earlier.Input, nil
	case v.Field("from") != "":
		earlier, err := v.api.Input(v.ctx, v.Field("from"))
		if earlier.Hidden {
			return nil, contracts.InvalidRequest.Errorf("that call ran a hidden case, whose input must stay hidden")
		}
		return earlier.Input, err
	case v.Field("input") != "":
		return json.RawMessage(v.Field("input")), nil
	}
	for _, e := range form.Examples {
		if strconv.Itoa(e.Number) == v.Field("example") {
			return e.input, nil
		}
	}
	return nil, nil
}

// describe adds what a form shows beside its fields. It can do without either.
func (v *visit) describe(form *callForm) {
	_, err := v.api.Status(v.ctx, form.ID, 0)
	form.Used = err == nil
	if form.Tool.Cases == 0 {
		return
	}
	suite, _ := v.api.VisibleSuite(v.ctx, form.Tool.Name)
	for i, c := range suite.Cases {
		if c.Raises == "" && len(form.Examples) < mostExamples {
			form.Examples = append(form.Examples, example{i + 1, cmp.Or(c.ID, summarise(c.Input)), c.Input})
		}
	}
}

func summarise(input json.RawMessage) string {
	line := oneLineJSON(input)
	if start := fmt.Sprintf("%.160s", line); start != line {
		return start + "…"
	}
	return line
}

func (v *visit) showForm(form *callForm) error {
	return v.show("call", "Call "+cmp.Or(form.Tool.Name, "a tool"), form)
}

func call(v *visit, uploads map[string]upload) error {
	form, err := v.newCallForm()
	if err != nil {
		return err
	}
	current := form.ExpectedRelease
	if form.ExpectedRelease, err = v.number("expected_release"); err != nil {
		return err
	}
	shown, err := v.shownSchema(form, current)
	if err != nil {
		return err
	}
	form.Input = newForm(shapeOf(shown))
	form.Input.read(v, uploads)
	compiled, _ := schema.Compile("the schema", shown) // a key that may not read has none
	switch edit := v.Field("edit"); {
	case edit != "":
		form.Input.edit(edit)
	case !form.Input.check(compiled):
		v.refusal = contracts.InvalidInput.Errorf("nothing was called, so correct what is marked and call again")
	default:
		if v.refusal = v.send(form, current); v.refusal == nil {
			return v.redirect(v.Link("calls", form.ID))
		}
	}
	v.describe(form)
	return v.showForm(form)
}

// shownSchema is that of the release for which the form was made.
func (v *visit) shownSchema(form *callForm, current int) (json.RawMessage, error) {
	if form.Tool.Name == "" || form.ExpectedRelease == 0 || form.ExpectedRelease >= current {
		return form.Current.InputSchema, nil
	}
	release, err := v.api.Release(v.ctx, form.Tool.Name, form.ExpectedRelease)
	if err != nil {
		return nil, err
	}
	revision, err := v.api.Artifact(v.ctx, form.Tool.Name, string(release.Artifact))
	return revision.InputSchema, err
}

// send makes the call. If it returns a refusal, it has made the form ready for another try. That keeps
// its ID unless the ID is known to be spent, since only the same request is safe to send again (I3, I12).
func (v *visit) send(form *callForm, current int) error {
	request := contracts.CallRequest{
		Tool: v.Field("tool"), Input: form.Input.value(), ExpectedRelease: form.ExpectedRelease,
		WaitMS: new(callWait.Milliseconds()),
	}
	receipt, err := v.api.Call(v.ctx, form.ID, request)
	switch {
	case errors.Is(err, contracts.IdempotencyConflict):
		form.Earlier, form.ID = form.ID, client.NewID()
	case errors.Is(err, contracts.ReleaseMismatch):
		form.ExpectedRelease, form.Input = current, newForm(shapeOf(form.Current.InputSchema))
		form.Input.fill(request.Input)
	case errors.Is(err, contracts.InvalidInput):
		form.Input.noteFailure(messageOf(err))
	case receipt.Error != nil && receipt.Error.Code == contracts.FailInvalidInput:
		// Back sends this form again, and must then arrive at the same next ID.
		form.Earlier, form.ID = form.ID, digest.Bytes([]byte(form.ID)).Hex()[:32]
		form.Input.noteFailure(receipt.Error.Message)
		return contracts.InvalidInput.Errorf("the tool's own checks refused it, so correct what is marked")
	}
	return err
}
