package permission

import (
	"cmp"
	"maps"
	"net"
	"net/netip"
	"slices"
	"strings"

	"github.com/qilbee-tools/platform/contracts"
)

// BindingOf says how a revision gets one of its secrets: raw, or else through a placeholder (E7).
func BindingOf(granted contracts.Permissions, revision contracts.Manifest, secret string) contracts.SecretBinding {
	binding, isBound := granted.Bindings[secret]
	if !isBound || (len(binding.Hosts) == 0 && len(revision.Hosts) == 0) {
		return contracts.SecretBinding{Raw: true}
	}
	return binding
}

// Grant returns what a tool has once an administrator has named some more, with a binding for each new secret.
// A secret that needs a host and names none gets the only one of the likely hosts, or else of all the tool's.
func Grant(granted, named contracts.Permissions, likely []string) (contracts.Permissions, error) {
	hosts := contracts.Union(granted.Hosts, named.Hosts)
	if len(likely) == 0 {
		likely = hosts
	}
	asked := named.Bindings
	named.Bindings = nil
	for _, secret := range named.Secrets {
		binding := asked[secret]
		held, isBound := granted.Bindings[secret]
		isRaw := held.Raw || (!isBound && slices.Contains(granted.Secrets, secret))
		if isRaw && isBlank(binding) {
			continue
		}
		if strangers := without(binding.Hosts, hosts); strangers != nil {
			const format = "%s cannot be bound to %s, which the tool is not granted: add --allow-host %[2]s"
			return named, contracts.InvalidRequest.Errorf(format, secret, strangers[0])
		}
		if !binding.Raw {
			binding = widen(binding, held)
		}
		if !binding.Raw && len(binding.Hosts) == 0 && (len(likely) > 0 || !isBlank(binding)) {
			if binding.Hosts = preferNames(likely); len(binding.Hosts) != 1 {
				const format = "say which of the tool's hosts (%s) may get %s, with --secret %[2]s@HOST, " +
					"or give the tool the value itself with --raw-secret %[2]s"
				return named, contracts.InvalidRequest.Errorf(
					format,
					cmp.Or(strings.Join(likely, ", "), "none"),
					secret,
				)
			}
		}
		named.Bindings = merge(named.Bindings, map[string]contracts.SecretBinding{secret: binding})
	}
	return Add(granted, named), nil
}

func isBlank(b contracts.SecretBinding) bool {
	return !b.Raw && len(b.Hosts)+len(b.Headers)+len(b.Parameters) == 0
}

func widen(a, b contracts.SecretBinding) contracts.SecretBinding {
	return contracts.SecretBinding{
		Hosts:      contracts.Union(a.Hosts, b.Hosts),
		Headers:    contracts.Union(a.Headers, b.Headers),
		Parameters: contracts.Union(a.Parameters, b.Parameters),
	}
}

// hostToName is what a grant must add to a secret's name, if the tool has several hosts.
func hostToName(needed, granted []string) string {
	switch own := preferNames(needed); {
	case len(preferNames(contracts.Union(needed, granted))) < 2:
		return ""
	case len(own) == 1:
		return "@" + own[0]
	}
	return "@HOST"
}

// preferNames leaves out the addresses, if there are names: a private name is granted together with its address.
func preferNames(hosts []string) []string {
	names := slices.DeleteFunc(slices.Clone(hosts), func(host string) bool {
		name, _, _ := net.SplitHostPort(host)
		_, err := netip.ParseAddr(name)
		return err == nil
	})
	if len(names) == 0 {
		return hosts
	}
	return names
}

// merge takes the second's binding of a secret that both have. It is nil if it would be empty.
func merge(first, second map[string]contracts.SecretBinding) map[string]contracts.SecretBinding {
	if len(first)+len(second) == 0 {
		return nil
	}
	merged := map[string]contracts.SecretBinding{}
	maps.Copy(merged, first)
	maps.Copy(merged, second)
	return merged
}

// keepBindings returns those that pass a test. It is nil if none does.
func keepBindings(
	bindings map[string]contracts.SecretBinding, keep func(secret string, binding contracts.SecretBinding) bool,
) map[string]contracts.SecretBinding {
	kept := maps.Clone(bindings)
	maps.DeleteFunc(kept, func(secret string, binding contracts.SecretBinding) bool { return !keep(secret, binding) })
	return merge(kept, nil)
}

// covers reports whether a tool holds a secret in the way that a binding says.
func covers(granted contracts.Permissions, secret string, wanted contracts.SecretBinding) bool {
	held, isBound := granted.Bindings[secret]
	if !isBound {
		return wanted.Raw && slices.Contains(granted.Secrets, secret)
	}
	return held.Raw == wanted.Raw && without(wanted.Hosts, held.Hosts) == nil &&
		without(wanted.Headers, held.Headers) == nil && without(wanted.Parameters, held.Parameters) == nil
}

// unbound are the secrets that a revision with hosts needs, and that were granted while its tool had none.
func unbound(needed, granted contracts.Permissions) (secrets []string) {
	for _, secret := range needed.Secrets {
		if held, isBound := granted.Bindings[secret]; isBound && isBlank(held) && len(needed.Hosts) > 0 {
			secrets = append(secrets, secret)
		}
	}
	return secrets
}

// bindingFlags are the flags that grant some bindings.
func bindingFlags(bindings map[string]contracts.SecretBinding) (flags []string) {
	for _, secret := range slices.Sorted(maps.Keys(bindings)) {
		flags = append(flags, bindings[secret].Flags(secret)...)
	}
	return flags
}
