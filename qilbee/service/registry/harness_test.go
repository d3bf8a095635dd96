package registry_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/qilbee-tools/platform/contracts"
)

func TestTheFirstHarnessIsNotAskedForWhatItLacks(t *testing.T) {
	r := start(t)
	r.profile("old", func(p *contracts.ProfileRequest) { p.Spec.Runtime.Harness = "python.v1" })
	_, inspected := r.Client.Inspect(t.Context(), "f", contracts.PushRequest{Source: one, Profile: "old"})
	refusals := []error{inspected}
	for _, push := range []contracts.PushRequest{
		{Modules: contracts.Modules{"helper.py": ""}}, {File: "other.py"}, {Function: contracts.CommandFunction},
	} {
		push.Source, push.Profile = one, "old"
		_, err := r.Client.Push(t.Context(), "f", push)
		refusals = append(refusals, err)
	}
	for i, err := range refusals {
		if !errors.Is(err, contracts.ReferenceMismatch) || !strings.Contains(err.Error(), "upgrade the executors") {
			t.Errorf("request %d gave %v", i, err)
		}
	}
}

func TestAnInspectionInheritsNoFunction(t *testing.T) {
	r := start(t)
	r.ship("f", contracts.PushRequest{Source: twoFunctions, Function: contracts.CommandFunction})
	if found := must(
		r.Client.Inspect(t.Context(), "f", contracts.PushRequest{Source: twoFunctions}),
	); len(
		found.Tools,
	) != 2 {
		t.Errorf("it found %+v", found)
	}
}
