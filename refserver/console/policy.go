package console

import (
	"time"

	"github.com/qilbee-tools/platform/contracts"
)

type policyPage struct {
	toolHead
	Policy part[contracts.PolicyStatus]
	Grants []reach
}

func (p policyPage) ReviewEvery() time.Duration {
	return time.Duration(p.Policy.Value.Parameters.Review.EveryMS) * time.Millisecond
}

func showPolicy(v *visit) error {
	head, err := v.toolHead(v.r.PathValue("tool"))
	if err != nil {
		return err
	}
	page := policyPage{head, read(v.api.Policy(v.ctx, head.Tool.Name)), grantsOf(head.Tool.Granted)}
	return v.show("policy", "Policy and grants of "+head.Tool.Name, page)
}

func grantsOf(granted contracts.Permissions) (grants []reach) {
	for _, host := range granted.Hosts {
		grants = append(grants, reach{Kind: "Host", Name: host})
	}
	for _, secret := range granted.Secrets {
		binding, isBound := granted.Bindings[secret]
		binding.Raw = binding.Raw || !isBound
		grants = append(grants, reach{"Secret", secret, describeBinding(binding)})
	}
	for _, child := range granted.Calls {
		grants = append(grants, reach{"Child", child, "although it has hosts or secrets"})
	}
	for _, limit := range describeLimits(granted.Limits) {
		grants = append(grants, reach{Kind: "Limit", Name: limit})
	}
	return grants
}
