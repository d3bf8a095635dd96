package cli

import "testing"

func TestCasesThatShipAlikeAreTheSame(t *testing.T) {
	const pulled = `{"tool": "trip_total", "input": {"a": 1, "b": 2}, "expected": 3}` + "\n"
	for local, want := range map[string]bool{
		`{"expected":3,"input":{"b":2,"a":1},"tool":"trip.total"}`:           true,
		`[{"tool": "trip_total", "input": {"a": 1, "b": 2}, "expected": 3}]`: true,
		`{"tool": "trip_total", "input": {"a": 1, "b": 2}, "expected": 4}`:   false,
		`{"tool": "other", "input": {"a": 1, "b": 2}, "expected": 3}`:        false,
		`not cases`: false,
	} {
		if got := sameContent("server"+casesSuffix, local, pulled); got != want {
			t.Errorf("%s: got %v", local, got)
		}
	}
}
