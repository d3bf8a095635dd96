package signin

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/access"
)

// Rule gives authority in one tenant to whoever has all of some claims.
type Rule struct {
	// Claims maps a claim's name, with dots for a nested one, to a value that it must be or contain.
	// An email counts only if it is verified, and may be given as *@DOMAIN.
	Claims       map[string]string
	Tenant       string
	Scopes       []string
	Capabilities []contracts.Capability
}

func (r Rule) check() error {
	if len(r.Claims) == 0 {
		return errors.New("it has no claims, and would match everyone whom the provider knows")
	}
	for name, value := range r.Claims {
		if name == "" || value == "" {
			return fmt.Errorf("the claim %q needs a name and a value", name)
		}
		if name == "email" {
			value = strings.TrimPrefix(value, "*@")
		}
		if value == "" || strings.Contains(value, "*") {
			return fmt.Errorf(`the claim %q has a pattern, and the only one is email = "*@DOMAIN"`, name)
		}
	}
	if slices.Contains(r.Capabilities, contracts.CanExecutorAdmin) && r.Tenant != access.OperatorTenant {
		return errors.New("only the operator's tenant can hold executor_admin")
	}
	return cmp.Or(contracts.CheckName("tenant", r.Tenant), access.CheckAuthority("a rule", r.Scopes, r.Capabilities))
}

func (r Rule) matches(c claims) bool {
	for name, want := range r.Claims {
		matches := func(value string) bool { return value == want || (name == "email" && emailMatches(want, value)) }
		if !slices.ContainsFunc(c.values(name), matches) {
			return false
		}
	}
	return true
}

func emailMatches(pattern, address string) bool {
	if at := strings.LastIndex(address, "@"); at > 0 && strings.HasPrefix(pattern, "*@") {
		address = "*" + address[at:]
	}
	// With equal lengths, no other alphabet's letter can fold to an ASCII one, as the kelvin sign does to k.
	return len(pattern) == len(address) && strings.EqualFold(pattern, address)
}

// apply returns the caller that rules make of verified claims, confined to some scopes.
func apply(rules []Rule, c claims, within []string) (contracts.Principal, error) {
	caller := contracts.Principal{Person: c.person()}
	caller.Subject = contracts.PersonSubject(c.text("iss"), c.text("sub"))
	refuse := func(why string) (contracts.Principal, error) {
		return contracts.Principal{}, contracts.Forbidden.Errorf(
			"the identity provider knows you as %s (sub %s), but %s", caller.Person.Name, caller.Person.Sub, why,
		)
	}
	for _, rule := range rules {
		if !rule.matches(c) {
			continue
		}
		// To pick one would let a change of groups move a person's calls, and their IDs, to another tenant unnoticed.
		if caller.Tenant != "" && caller.Tenant != rule.Tenant {
			return refuse("this server's rules put you in more than one tenant: ask its operator to leave you in one")
		}
		caller.Tenant, caller.Operator = rule.Tenant, rule.Tenant == access.OperatorTenant
		if scopes := shared(rule.Scopes, within); len(scopes) > 0 {
			caller.Grant = widen(caller.Grant, contracts.Grant{Scopes: scopes, Capabilities: rule.Capabilities})
		}
	}
	switch {
	case caller.Tenant == "":
		return refuse("no rule of this server gives you access: ask its operator for one")
	case len(caller.Scopes) == 0:
		return refuse("no rule of this server admits you to the scope that the token is for")
	}
	return caller, nil
}

// widen adds what it can of another grant. A grant has each capability in each
// of its scopes, so a plain union would give pairs that neither of them has.
func widen(g, other contracts.Grant) contracts.Grant {
	hasScopes := !slices.ContainsFunc(g.Scopes, func(scope string) bool { return !other.Reaches(scope) })
	hasCapabilities := !slices.ContainsFunc(g.Capabilities, func(c contracts.Capability) bool { return !other.Can(c) })
	switch {
	case hasScopes && hasCapabilities:
		g.Scopes, g.Capabilities = other.Scopes, other.Capabilities
	case hasScopes:
		g.Capabilities = union(g.Capabilities, other.Capabilities)
	case hasCapabilities && !g.Reaches(contracts.AllScopes):
		g.Scopes = union(g.Scopes, other.Scopes)
	}
	return g
}

func union[T cmp.Ordered](a, b []T) []T {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}

// shared returns the scopes that two lists both reach.
func shared(a, b []string) []string {
	if slices.Contains(a, contracts.AllScopes) {
		return b
	}
	other := contracts.Grant{Scopes: b}
	return slices.DeleteFunc(slices.Clone(a), func(scope string) bool { return !other.Reaches(scope) })
}
