package executortest

import (
	"bytes"
	"crypto/ed25519"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/contracts/schema"
	"github.com/qilbee-tools/platform/executor"
)

func info(t *rig) {
	i := t.info
	key, err := hex.DecodeString(i.PublicKey)
	hasKey := err == nil && len(key) == ed25519.PublicKeySize && i.PublicKey == hex.EncodeToString(key)
	for _, rule := range []struct {
		holds bool
		wants string
	}{
		{i.Protocol == executor.Protocol, fmt.Sprint("the protocol ", executor.Protocol)},
		{hasKey, "a public_key of 64 lower-case hexadecimal digits"},
		{t.target.PublicKey == "" || i.PublicKey == t.target.PublicKey, "the public_key of its identity"},
		{i.Epoch != "", "an epoch"},
		{i.Runtime.Name != "" && i.Runtime.Digest.Valid(), "a runtime with a name and a digest"},
		{contracts.ProfileSpec{}.WithDefaults().Limits.Within(i.Ceiling), "a ceiling that covers the default limits"},
		{i.Capacity > 0 && i.Obstacle == "", "a capacity above 0, and no obstacle"},
	} {
		if !rule.holds {
			t.errorf("its info must have %s", rule.wants)
		}
	}
}

func credential(t *rig) {
	d := t.dispatch("stranger", t.Echo, `{}`)
	_, errInfo := t.target.Stranger.Info(t.ctx)
	_, errDispatch := t.target.Stranger.Dispatch(t.ctx, d)
	if !errors.Is(errInfo, contracts.Unauthenticated) || !errors.Is(errDispatch, contracts.Unauthenticated) {
		t.errorf(
			"with a wrong credential, info gave %v and dispatch gave %v; want unauthenticated",
			errInfo,
			errDispatch,
		)
	}
	t.ask(executor.Query{Ticket: d.Ticket}, contracts.OutcomeAbsent)
}

func otherRuntime(d *executor.Dispatch) { d.Profile.Runtime.Digest = digest.Bytes([]byte("other")) }

func describe(t *rig) {
	d := t.dispatch("echo", t.Echo, `{}`)
	_, errInput := schema.Compile("the input schema", d.Artifact.InputSchema)
	_, errOutput := schema.Compile("the output schema", d.Artifact.OutputSchema)
	if err := errors.Join(errInput, errOutput); err != nil || d.Artifact.Function == "" {
		t.errorf("a description needs a function and two schemas, and has %q: %v", d.Artifact.Function, err)
	}
	if _, err := t.describe(t.Invalid, d.Profile); !errors.Is(err, contracts.InvalidSource) {
		t.errorf("describing an invalid source gave %v, want invalid_source", err)
	}
	otherRuntime(&d)
	if _, err := t.describe(t.Echo, d.Profile); !errors.Is(err, contracts.ReferenceMismatch) {
		t.errorf("describing under another runtime gave %v, want reference_mismatch", err)
	}
}

func outcomes(t *rig) {
	const input = `{"z":3.0,"a":9007199254740993}`
	var output bytes.Buffer
	t.check(json.Compact(&output, t.send(t.dispatch("echo", t.Echo, input), contracts.OutcomeSucceeded).Result.Output))
	if output.String() != input {
		t.errorf("I4: the tool was given %s, and its output is %s", input, &output)
	}
	t.send(t.dispatch("fail", t.Fail, `{}`), contracts.OutcomeFailed)
}

// canonicalForm sends what common JSON libraries would sort, escape or print otherwise.
func canonicalForm(t *rig) {
	const text = `{"v":{"\ufb33":1,"\ud83d\ude00":2,"b":"<\u00e9\u2028\u001f\u007f\/\n","B":[]}}`
	d := t.dispatch("text", t.Echo, text)
	if report := t.send(d, contracts.OutcomeSucceeded); report.Evidence.Output != d.Ticket.Input {
		t.errorf("I4: the tool was given %s, and its output is %s", text, report.Result.Output)
	}
	t.send(t.dispatch("numbers", t.Echo, `{"v":[1E+2,0.10,-0.0]}`), contracts.OutcomeSucceeded)
}

func limits(t *rig) {
	hurried := t.dispatch("hang", t.Hang, `{}`, func(d *executor.Dispatch) { d.Profile.Limits.WallMS = 200 })
	// On a busy machine, the executor may rightly blame that.
	if code := t.send(hurried, contracts.OutcomeFailed).Result.Error.Code; code != contracts.FailTimeout &&
		code != contracts.FailStarved {
		t.errorf("E3: at the time limit, the code is %s", code)
	}
	long := `{"v":"` + strings.Repeat("x", 2000) + `"}`
	large := t.dispatch("large", t.Echo, long, func(d *executor.Dispatch) { d.Profile.Limits.OutputBytes = 1000 })
	t.fails(large, contracts.OutcomeFailed, contracts.FailOutputLimit)
}

func secrets(t *rig) {
	const secret = "sk-quartz-vortex"
	d := t.dispatch("secret", t.Echo, `{"v":"`+secret+`"}`, func(d *executor.Dispatch) {
		d.Artifact.Secrets, d.Secrets = []string{"KEY"}, map[string]string{"KEY": secret}
	})
	result := t.fails(d, contracts.OutcomeFailed, contracts.FailSecretInOutput).Result
	if strings.Contains(fmt.Sprint(result.Logs, result.Error), secret) {
		t.errorf("the result holds the secret")
	}
}

func mismatches(t *rig) {
	type change = func(*executor.Dispatch)
	none := func(*executor.Dispatch) {}
	overCeiling := func(d *executor.Dispatch) { d.Profile.Limits.MemoryBytes = t.info.Ceiling.MemoryBytes + 1 }
	for name, test := range map[string]struct {
		// The ticket covers the first change, and not the second.
		covered, uncovered change
		want               contracts.FailureCode
	}{
		"source":  {none, func(d *executor.Dispatch) { d.Artifact.Source += " " }, contracts.FailArtifactMismatch},
		"input":   {none, func(d *executor.Dispatch) { d.Input = []byte(`{"a":1}`) }, contracts.FailInputMismatch},
		"limits":  {none, func(d *executor.Dispatch) { d.Profile.Limits.WallMS-- }, contracts.FailProfileMismatch},
		"runtime": {otherRuntime, none, contracts.FailProfileMismatch},
		"ceiling": {overCeiling, none, contracts.FailProfileMismatch},
	} {
		d := t.dispatch("other-"+name, t.Echo, `{}`, test.covered)
		test.uncovered(&d)
		t.fails(d, contracts.OutcomeNotStarted, test.want)
	}
}

func cancel(t *rig) {
	ended, running := t.dispatch("ended", t.Echo, `{}`), t.dispatch("running", t.Hang, `{}`)
	t.send(ended, contracts.OutcomeSucceeded)
	t.start(running)
	t.ask(executor.Query{Ticket: running.Ticket, Fence: true}, contracts.OutcomeRunning)
	t.cancel(executor.Query{Ticket: ended.Ticket, Wait: longWait}, contracts.OutcomeSucceeded)
	t.cancel(executor.Query{Ticket: running.Ticket, Wait: longWait}, contracts.OutcomeCancelled)
}
