package kubernetes

import (
	"encoding/json"
	"net/netip"
	"slices"
	"strings"
	"testing"
)

// Nothing here enforces network policies, so this reads them as Kubernetes defines them. It sends no packet.
func (p *platform) testNetworkPolicies(t *testing.T) {
	policies := list[policy](t, p.cluster, "/apis/networking.k8s.io/v1/networkpolicies")
	ends := map[string]end{
		"dns":        {pod: metadata{Namespace: "kube-system"}},
		"prometheus": {pod: metadata{Namespace: "monitoring"}},
		"stranger":   {pod: metadata{Namespace: "default"}},
	}
	for _, component := range []string{"api", "gateway", "worker", "executor", "developer", "seccomp"} {
		ends[component] = end{pod: p.node.seen(component)[0].Metadata}
	}
	for name, address := range map[string]string{
		"internet": "198.51.100.1", "public vault": "203.0.113.1", "private": "10.1.2.3", "link-local": "169.254.0.1",
	} {
		ends[name] = end{address: netip.MustParseAddr(address)}
	}
	if !strings.Contains(string(must(json.Marshal(policies))), nodeAddress+"/32") {
		t.Error("no policy leaves out the address of Kubernetes' API")
	}
	for _, c := range []struct {
		from, to string
		port     int
		allowed  bool
	}{
		{"executor", "dns", 53, true},
		{"executor", "api", 7470, true},
		{"executor", "internet", 443, true},
		{"executor", "internet", 5432, false},
		{"executor", "public vault", 443, false},
		{"executor", "private", 443, false},
		{"executor", "link-local", 80, false},
		{"executor", "gateway", 7470, false},
		{"executor", "api", 9470, false},
		{"executor", "executor", 7471, false},
		{"developer", "api", 7470, true},
		{"developer", "internet", 443, true},
		{"developer", "private", 8200, false},
		{"developer", "executor", 7471, false},
		{"api", "executor", 7471, true},
		{"gateway", "executor", 7471, true},
		{"worker", "executor", 7471, true},
		{"worker", "private", 5432, true},
		{"worker", "private", 22, false},
		{"prometheus", "worker", 9470, true},
		{"stranger", "gateway", 7470, true},
		{"stranger", "gateway", 9470, false},
		{"stranger", "executor", 7471, false},
		{"seccomp", "internet", 443, false},
	} {
		from, to := ends[c.from], ends[c.to]
		allowed := allows(policies, "Egress", from, to, c.port) && allows(policies, "Ingress", to, from, c.port)
		if allowed != c.allowed {
			t.Errorf("from %s to %s:%d, allowed is %t", c.from, c.to, c.port, allowed)
		}
	}
}

// end is one end of a connection: a pod, or an address outside the cluster.
type end struct {
	pod     metadata
	address netip.Addr
}

type policy struct {
	Metadata metadata
	Spec     struct {
		PodSelector     *selector
		PolicyTypes     []string
		Ingress, Egress []policyRule
	}
}

func allows(policies []policy, direction string, self, other end, port int) bool {
	isolated := false
	for _, p := range policies {
		if p.Metadata.Namespace != self.pod.Namespace || !p.Spec.PodSelector.matches(self.pod.Labels) ||
			!slices.Contains(p.Spec.PolicyTypes, direction) {
			continue
		}
		isolated = true
		for _, rule := range map[string][]policyRule{"Ingress": p.Spec.Ingress, "Egress": p.Spec.Egress}[direction] {
			peers := slices.Concat(rule.From, rule.To)
			if emptyOrAny(rule.Ports, func(p policyPort) bool { return p.Port == port }) &&
				emptyOrAny(peers, func(peer peer) bool { return peer.matches(other, self.pod.Namespace) }) {
				return true
			}
		}
	}
	return !isolated
}

func emptyOrAny[T any](items []T, matches func(T) bool) bool {
	return len(items) == 0 || slices.ContainsFunc(items, matches)
}

type policyRule struct {
	From, To []peer
	Ports    []policyPort
}

type policyPort struct{ Port int }

type peer struct {
	NamespaceSelector, PodSelector *selector
	IPBlock                        *struct {
		CIDR   netip.Prefix
		Except []netip.Prefix
	}
}

func (p peer) matches(e end, policyNamespace string) bool {
	switch {
	case p.IPBlock != nil:
		holds := func(prefix netip.Prefix) bool { return prefix.Contains(e.address) }
		return holds(p.IPBlock.CIDR) && !slices.ContainsFunc(p.IPBlock.Except, holds)
	case e.address.IsValid(), p.NamespaceSelector == nil && e.pod.Namespace != policyNamespace:
		return false
	}
	return p.NamespaceSelector.matches(map[string]string{"kubernetes.io/metadata.name": e.pod.Namespace}) &&
		p.PodSelector.matches(e.pod.Labels)
}

type selector struct {
	MatchLabels      map[string]string
	MatchExpressions []struct {
		Key, Operator string
		Values        []string
	}
}

func (s *selector) matches(labels map[string]string) bool {
	if s == nil {
		return true
	}
	for key, value := range s.MatchLabels {
		if labels[key] != value {
			return false
		}
	}
	for _, e := range s.MatchExpressions {
		if slices.Contains(e.Values, labels[e.Key]) != (e.Operator == "In") {
			return false
		}
	}
	return true
}
