package briefing

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/strictjson"
	"github.com/qilbee-tools/platform/qilbee/service/toolsecret"
	"github.com/qilbee-tools/platform/storage"
)

// Repairer is the platform, as the requester of a repair in one scope. It cannot publish (R9).
func Repairer(in contracts.Namespace) contracts.Principal {
	return contracts.Principal{Tenant: in.Tenant, Grant: contracts.Grant{
		Subject:      contracts.AutoRepairer,
		Scopes:       []string{in.Scope},
		Capabilities: []contracts.Capability{contracts.CanRead, contracts.CanEvaluate},
	}}
}

// sample is one of a failure group's calls.
type sample struct {
	contracts.Receipt
	input json.RawMessage
}

// findSamples names the group's calls in the lineage, and keeps nothing of them in the brief.
func (o *opening) findSamples(ctx context.Context) error {
	group := o.request.Group
	samples, err := o.readSamples(ctx, o.tx, o.request.Permit.In, group.Samples)
	if err != nil {
		return err
	}
	if len(samples) == 0 {
		return contracts.NotFound.Errorf("each sample of failure group %s is erased, or holds a secret", group.ID)
	}
	o.repairs = repairOf(samples[0].Receipt)
	o.repairs.Group = group.ID
	for _, s := range samples {
		o.repairs.Calls = append(o.repairs.Calls, s.ID)
	}
	return nil
}

// WithSamples fills in a brief from the calls of its failure group, as they are now.
func (w Writer) WithSamples(
	ctx context.Context, d contracts.Development, brief contracts.Brief,
) (contracts.Brief, error) {
	unused, err := storage.Begin(ctx, w.Registry.Gate.Store)
	if err != nil {
		return brief, err
	}
	samples, err := w.readSamples(ctx, unused, d.Namespace, d.Repairs.Calls)
	for i, s := range samples {
		call := contracts.FailedCall{Input: s.input, Result: s.Result}
		if i == 0 {
			brief.Failure = &call
		} else {
			brief.OtherFailures = append(brief.OtherFailures, call)
		}
	}
	return brief, err
}

// readSamples leaves out a call that is erased, lost or damaged, or that holds a secret.
func (w Writer) readSamples(
	ctx context.Context, tx *storage.Tx, in contracts.Namespace, ids []string,
) (samples []sample, err error) {
	for _, id := range ids {
		call, input, err := w.Calls.CallWithInput(ctx, tx, Repairer(in), in.Scope, id)
		if storage.IsDamage(err) || contracts.IsAny(err, contracts.InvalidRequest, contracts.NotFound) {
			continue
		}
		if err != nil {
			return nil, err
		}
		secret, err := HoldsSecret(ctx, w.Secrets, in, []any{input, call.Result})
		if err != nil {
			return nil, err
		}
		if !secret && call.State == contracts.StateFailed {
			samples = append(samples, sample{call, input})
		}
	}
	return samples, nil
}

// HoldsSecret reports whether content has one of the scope's secrets in it, which no model may see.
func HoldsSecret(ctx context.Context, secrets toolsecret.Service, in contracts.Namespace, content any) (bool, error) {
	encoded, err := strictjson.Marshal(content)
	if err != nil {
		return false, err
	}
	err = secrets.Screen(ctx, in, "a call", encoded)
	if errors.Is(err, contracts.InvalidRequest) {
		return true, nil
	}
	return false, err
}
