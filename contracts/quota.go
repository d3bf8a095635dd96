package contracts

import (
	"slices"
	"strconv"
	"time"
)

// Period is a span of the calendar, in UTC.
type Period string

// The periods.
const (
	PerDay   Period = "day"
	PerMonth Period = "month"
)

// End is when the period that holds a time ends. It is zero for no period.
func (p Period) End(at time.Time) time.Time {
	switch year, month, day := at.UTC().Date(); p {
	case PerDay:
		return time.Date(year, month, day+1, 0, 0, 0, 0, time.UTC)
	case PerMonth:
		return time.Date(year, month+1, 1, 0, 0, 0, 0, time.UTC)
	default:
		return time.Time{}
	}
}

// Resource is what a quota limits.
type Resource string

// The resources. Processor time is in milliseconds, and storage in bytes.
const (
	ResourceCalls   Resource = "calls"
	ResourceCPU     Resource = "cpu"
	ResourceStorage Resource = "storage"
)

// Resources returns every resource.
func Resources() []Resource { return []Resource{ResourceCalls, ResourceCPU, ResourceStorage} }

// Format writes an amount of the resource for a person.
func (r Resource) Format(amount int64) string {
	switch r {
	case ResourceCPU:
		return (time.Duration(amount) * time.Millisecond).String()
	case ResourceStorage:
		return FormatBytes(amount)
	default:
		return strconv.FormatInt(amount, 10)
	}
}

// Quota is one limit on a tenant, at all servers together.
type Quota struct {
	Resource   Resource  `json:"resource" enum:"calls,cpu,storage"`
	Limit      int64     `json:"limit" doc:"In calls, milliseconds of processor time, or bytes."`
	Per        Period    `json:"per,omitzero" enum:"day,month" doc:"Storage has no period."`
	ByOperator bool      `json:"by_operator" doc:"Whether only the operator can change it."`
	SetBy      string    `json:"set_by"`
	SetAt      time.Time `json:"set_at"`
}

// QuotaUse is a quota, and how much of it is used.
type QuotaUse struct {
	Quota
	Used     int64     `json:"used" doc:"In the unit of the limit. It lags behind the calls."`
	ResetsAt time.Time `json:"resets_at,omitzero" doc:"When the period ends."`
}

// TenantLimits are the quotas that the operator has set on a tenant, and those that it has set itself. All apply.
type TenantLimits struct {
	Tenant string     `json:"tenant"`
	Quotas []QuotaUse `json:"quotas"`
	Unseen bool       `json:"unseen,omitzero" doc:"Whether nothing else is stored of a tenant of this name."`
}

// LimitsRequest changes the operator's quotas if the operator sends it, and otherwise the tenant's own.
// What it leaves out stays as it is.
type LimitsRequest struct {
	Calls       *int64     `json:"calls,omitzero" doc:"In each period."`
	CPUMS       *int64     `json:"cpu_ms,omitzero" doc:"Processor time in each period."`
	StoredBytes *int64     `json:"stored_bytes,omitzero"`
	Per         Period     `json:"per,omitzero" doc:"day or month, for calls and cpu_ms; with neither, for those that are set. A new quota is by the month."`
	Remove      []Resource `json:"remove,omitzero" doc:"Any of calls, cpu and storage."`
}

// Limit is what the request gives for a resource, or nil.
func (r LimitsRequest) Limit(of Resource) *int64 {
	return map[Resource]*int64{ResourceCalls: r.Calls, ResourceCPU: r.CPUMS, ResourceStorage: r.StoredBytes}[of]
}

// Check refuses a request that is out of bounds, or contradicts itself.
func (r LimitsRequest) Check() error {
	if r.Per != "" && r.Per != PerDay && r.Per != PerMonth {
		return InvalidRequest.Errorf("a period is day or month, not %.40q", r.Per)
	}
	for _, resource := range r.Remove {
		if !slices.Contains(Resources(), resource) {
			return InvalidRequest.Errorf("the quotas are calls, cpu and storage, not %.40q", resource)
		}
		if r.Limit(resource) != nil {
			return InvalidRequest.Errorf("the quota on %s cannot be both set and removed", resource)
		}
	}
	for _, resource := range Resources() {
		most := int64(1 << 52) // which any reader of JSON can hold
		if resource == ResourceCPU {
			most = (1_000_000 * time.Hour).Milliseconds()
		}
		if limit := r.Limit(resource); limit != nil && (*limit < 0 || *limit > most) {
			return InvalidRequest.Errorf("a quota on %s is from 0 to %s", resource, resource.Format(most))
		}
	}
	return nil
}
