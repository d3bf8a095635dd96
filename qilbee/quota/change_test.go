package quota_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/quota"
)

func TestChanges(t *testing.T) {
	type request = contracts.LimitsRequest
	const operator, tenant, day, month = true, false, contracts.PerDay, contracts.PerMonth
	n := func(limit int64) *int64 { return &limit }
	calls := []contracts.Resource{contracts.ResourceCalls}
	var quotas []contracts.Quota
	for i, step := range []struct {
		operator bool
		request  request
		// want is the quotas, the tenant's own in brackets, or else the refusal's code.
		want string
	}{
		{operator, request{Per: day}, "invalid_request"},
		{operator, request{Calls: n(100)}, "100 calls a month"},
		{tenant, request{Calls: n(101)}, "forbidden"},
		{tenant, request{Calls: n(101), Per: day}, "forbidden"},
		{tenant, request{Remove: calls}, "forbidden"},
		{tenant, request{Calls: n(50), Per: day}, "100 calls a month [50 calls a day]"},
		{operator, request{Calls: n(10), Per: day}, "10 calls a day [50 calls a day]"},
		{tenant, request{StoredBytes: n(0)}, "10 calls a day [50 calls a day] [0 bytes of storage]"},
		{tenant, request{Per: month, Remove: []contracts.Resource{"storage"}}, "10 calls a day [50 calls a month]"},
		{tenant, request{Remove: calls}, "10 calls a day"},
		{operator, request{CPUMS: n(1500), Per: month}, "10 calls a day 1.5s of processor time a month"},
		{operator, request{Calls: n(20), Remove: []contracts.Resource{"cpu"}}, "20 calls a day"},
		{operator, request{Calls: n(-1)}, "invalid_request"},
		{operator, request{CPUMS: n(1 << 50)}, "invalid_request"},
		{operator, request{Calls: n(1), Per: "week"}, "invalid_request"},
		{operator, request{Calls: n(1), Remove: calls}, "invalid_request"},
		{operator, request{Remove: []contracts.Resource{"tokens"}}, "invalid_request"},
		{operator, request{Remove: calls}, ""},
	} {
		next, err := quota.Change(quotas, step.request, quota.Setter{Operator: step.operator})
		var got []string
		for _, q := range next {
			got = append(
				got,
				map[bool]string{operator: quota.Describe(q), tenant: "[" + quota.Describe(q) + "]"}[q.ByOperator],
			)
		}
		if refusal, refused := errors.AsType[*contracts.Error](err); refused {
			got = append(got, string(refusal.Code))
		} else {
			quotas = next
		}
		if strings.Join(got, " ") != step.want {
			t.Fatalf("step %d gave %q, want %q", i+1, got, step.want)
		}
	}
}

func TestPeriodsEndInUTC(t *testing.T) {
	at := time.Date(2028, 1, 1, 1, 0, 0, 0, time.FixedZone("", 2*60*60))
	for _, per := range []contracts.Period{contracts.PerDay, contracts.PerMonth} {
		if end := per.End(at); !end.Equal(time.Date(2028, 1, 1, 0, 0, 0, 0, time.UTC)) {
			t.Errorf("the %s ends at %v", per, end)
		}
	}
}
