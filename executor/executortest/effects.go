package executortest

import (
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor"
)

func effects(t *rig) {
	const secret = "sk-quartz-vortex"
	now := time.Date(2001, time.February, 3, 0, 0, 0, 0, time.UTC)
	read := func(operation, name, want string, change func(*executor.Dispatch)) contracts.Result {
		d := t.dispatch(operation, t.Variable, `{"name": "`+name+`"}`, change)
		result := t.send(d, contracts.OutcomeSucceeded).Result
		if string(result.Output) != `"`+want+`"` {
			t.errorf("%s: %s is %s, want %s", operation, name, result.Output, want)
		}
		return result
	}

	live := read("live", executor.InvocationIDVariable, "live", func(*executor.Dispatch) {})
	if live.Playback != nil || live.Recording != nil {
		t.errorf("a plain call gave %+v", live)
	}
	read("bound", "KEY", contracts.SecretPlaceholder("KEY"), func(d *executor.Dispatch) {
		d.Bound = map[string]executor.BoundSecret{"KEY": {Value: secret}}
	})
	for operation, conditions := range map[string]contracts.Conditions{
		"clock": {Now: now}, "played": {HTTP: []contracts.Exchange{}},
	} {
		id := operation
		if conditions.HTTP != nil {
			id = contracts.CaseInvocationID
		}
		want, err := conditions.Digest()
		t.check(err)
		got := read(operation, executor.InvocationIDVariable, id, func(d *executor.Dispatch) {
			d.Conditions = conditions
		}).Playback
		if got == nil || got.Conditions != want {
			t.errorf("E6: under %+v, the playback is %+v", conditions, got)
		}
	}
	recorded := read("record", executor.InvocationIDVariable, "record", func(d *executor.Dispatch) {
		d.Conditions.Now, d.Record = now, true
	})
	if got := recorded.Recording; got == nil || got.HTTP == nil || !got.Now.Equal(now) || recorded.Playback != nil {
		t.errorf("a recorded call gave %+v", recorded)
	}
}
