package publication_test

import (
	"fmt"
	"testing"

	"github.com/qilbee-tools/platform/contracts"
)

func TestTooManyCasesAreRefusedBeforeAnyWork(t *testing.T) {
	r := start(t)
	const tooMany = contracts.MaxSuiteCases + 1
	// The source does not compile, so any other refusal shows that the push was tried first.
	request := proposal("def run(:", "")
	for range tooMany {
		request.Cases = append(request.Cases, contracts.Case{Input: []byte(`{}`)})
	}
	r.expectRefusal(contracts.LimitExceeded)(r.begin(request))

	request.Cases, request.Comparison = nil, new(contracts.Comparison)
	var report contracts.Outcomes
	for i := range tooMany {
		request.Comparison.Tasks = append(request.Comparison.Tasks, fmt.Sprint(i))
		report.Tasks = append(report.Tasks, contracts.TaskOutcome{Task: fmt.Sprint(i)})
	}
	r.expectRefusal(contracts.LimitExceeded)(r.begin(request))
	r.expectRefusal(contracts.LimitExceeded)(r.Client.Report(t.Context(), "absent", report))
}
