package quota

import (
	"cmp"
	"slices"
	"time"

	"github.com/qilbee-tools/platform/contracts"
)

// Setter is who changes quotas, and when.
type Setter struct {
	Name     string
	Operator bool
	At       time.Time
}

// Change returns a tenant's quotas after a request. The operator and the tenant each change only their own, and all
// apply, so a tenant can loosen nothing. One that tries gets contracts.Forbidden, and not a quota with no effect.
func Change(current []contracts.Quota, request contracts.LimitsRequest, by Setter) ([]contracts.Quota, error) {
	if err := request.Check(); err != nil {
		return nil, err
	}
	var next []contracts.Quota
	perApplies := false
	for _, resource := range contracts.Resources() {
		operators, own := find(current, resource, true), find(current, resource, false)
		changed := &own
		if by.Operator {
			changed = &operators
		}
		before := *changed
		*changed = apply(before, resource, request, by)
		perApplies = perApplies || (*changed != nil && takesPeriod(resource, request))
		if !by.Operator && operators != nil && loosens(*operators, before, own, request) {
			return nil, contracts.Forbidden.Errorf(
				"only the operator can loosen its quota of %s", Describe(*operators),
			)
		}
		for _, q := range []*contracts.Quota{operators, own} {
			if q != nil {
				next = append(next, *q)
			}
		}
	}
	if request.Per != "" && !perApplies {
		return nil, contracts.InvalidRequest.Errorf("a period goes with a quota on calls or cpu")
	}
	return next, nil
}

func find(quotas []contracts.Quota, resource contracts.Resource, byOperator bool) *contracts.Quota {
	for _, q := range quotas {
		if q.Resource == resource && q.ByOperator == byOperator {
			return &q
		}
	}
	return nil
}

// apply returns before itself, which may be nil, if the request does not change it.
func apply(
	before *contracts.Quota, resource contracts.Resource, request contracts.LimitsRequest, by Setter,
) *contracts.Quota {
	limit := request.Limit(resource)
	if slices.Contains(request.Remove, resource) || (before == nil && limit == nil) {
		return nil
	}
	q := *cmp.Or(before, &contracts.Quota{Resource: resource, ByOperator: by.Operator})
	q.Limit = *cmp.Or(limit, &q.Limit)
	if takesPeriod(resource, request) {
		q.Per = cmp.Or(request.Per, q.Per, contracts.PerMonth)
	}
	if before != nil && q == *before {
		return before
	}
	q.SetBy, q.SetAt = by.Name, by.At
	return &q
}

// takesPeriod reports whether a request's period is for a resource: those that it limits, or if none, all.
func takesPeriod(resource contracts.Resource, request contracts.LimitsRequest) bool {
	return resource != contracts.ResourceStorage &&
		(request.Limit(resource) != nil || (request.Calls == nil && request.CPUMS == nil))
}

// loosens reports whether a tenant, which had before and would have after, asks for more than the operator allows.
func loosens(operators contracts.Quota, before, after *contracts.Quota, request contracts.LimitsRequest) bool {
	if after == nil {
		return before == nil && slices.Contains(request.Remove, operators.Resource)
	}
	spansMore := after.Per == contracts.PerMonth && operators.Per == contracts.PerDay
	return after != before && after.Limit > operators.Limit && !spansMore
}
