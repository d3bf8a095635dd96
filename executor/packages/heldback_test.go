package packages_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/qilbee-tools/platform/executor/packages/packagestest"
)

func TestWhatIsHeldBackForWantOfAWheelIsNamed(t *testing.T) {
	t.Parallel()
	store := open(packagestest.NewIndex(
		t,
		greeter,
		release{Name: "greeter", Version: "2.0"},
		release{Name: "greeter", Version: "3.0rc1", SourceOnly: true},
		release{
			Name:    "num-words",
			Version: "1",
		},
		release{Name: "num-words", Version: "2", Requires: []string{"options"}},
		release{Name: "options", Version: "1", SourceOnly: true},
		release{Name: "unbuilt", Version: "1"},
		release{Name: "unbuilt", Version: "2", SourceOnly: true},
		release{Name: "strict", Version: "1", Requires: []string{"greeter<2"}},
	).Config(t))
	const end = " no wheel for the executor's Python, and nothing is built from source"
	for wanted, want := range map[string][]string{
		"Num_Words greeter unbuilt": {
			"num-words is held back at 1: its newer versions need options, which has" + end,
			"unbuilt is held back at 1: its newer versions have" + end,
		},
		"num-words<2 unbuilt==1 strict greeter": nil,
	} {
		locked := must(store.Resolve(t.Context(), strings.Fields(wanted), ""))
		if got := store.HeldBack(t.Context(), locked); !slices.Equal(got, want) {
			t.Errorf("%s: got %q", wanted, got)
		}
	}
}
