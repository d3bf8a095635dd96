// Package permission compares what a revision needs with what its tool was
// granted, so that no revision can widen its own reach. It is pure.
package permission

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/qilbee-tools/platform/contracts"
)

// ToRun is what a tool must hold at each call of an artifact. Limits are left
// out: they are measured against the default profile, which may since have changed.
func ToRun(artifact contracts.Manifest) contracts.Permissions {
	needed := contracts.Permissions{Hosts: artifact.Hosts, Secrets: artifact.Secrets}
	for _, component := range artifact.Components {
		if component.Privileged {
			needed.Calls = append(needed.Calls, component.Tool)
		}
	}
	return needed
}

// OfProfile is what a profile has beyond the usual limits.
func OfProfile(profile contracts.ProfileSpec, usual contracts.Limits) contracts.Permissions {
	profile.Limits.FileBytes, usual.FileBytes = profile.Limits.Files(), usual.Files()
	return contracts.Permissions{Hosts: profile.Hosts, Limits: combine(profile.Limits, usual, above)}
}

// Add returns all that either has. Of a secret that both bind, it has the second's binding.
func Add(a, b contracts.Permissions) contracts.Permissions {
	return contracts.Permissions{
		Hosts:    contracts.Union(a.Hosts, b.Hosts),
		Secrets:  contracts.Union(a.Secrets, b.Secrets),
		Bindings: merge(a.Bindings, b.Bindings),
		Calls:    contracts.Union(a.Calls, b.Calls),
		Limits:   combine(a.Limits, b.Limits, func(a, b int64) int64 { return max(a, b) }),
	}
}

// Lacking is what is needed and not granted.
func Lacking(needed, granted contracts.Permissions) contracts.Permissions {
	return contracts.Permissions{
		Hosts:   without(needed.Hosts, granted.Hosts),
		Secrets: without(needed.Secrets, granted.Secrets),
		Bindings: keepBindings(needed.Bindings, func(secret string, binding contracts.SecretBinding) bool {
			return !covers(granted, secret, binding)
		}),
		Calls:  without(needed.Calls, granted.Calls),
		Limits: combine(needed.Limits, granted.Limits, above),
	}
}

// Withdraw takes permissions away. A limit that is named goes back to the usual one.
func Withdraw(granted, withdrawn contracts.Permissions) contracts.Permissions {
	left := Lacking(granted, withdrawn)
	left.Bindings = keepBindings(granted.Bindings, func(secret string, _ contracts.SecretBinding) bool {
		return slices.Contains(left.Secrets, secret)
	})
	left.Limits = combine(granted.Limits, withdrawn.Limits, func(held, named int64) int64 {
		if named > 0 {
			return 0
		}
		return held
	})
	return left
}

// Check refuses unless the tool holds all that is needed, and says what to ask for.
func Check(tool contracts.Tool, needed contracts.Permissions) error {
	return CheckUnder(tool, needed, "")
}

// CheckUnder is Check for a caller that knows the name of the profile whose limits are needed.
func CheckUnder(tool contracts.Tool, needed contracts.Permissions, profile string) error {
	lacking := Lacking(needed, tool.Granted)
	bound := slices.Collect(maps.Keys(lacking.Bindings))
	lacking.Secrets = without(contracts.Union(lacking.Secrets, unbound(needed, tool.Granted)), bound)
	for i := range lacking.Secrets {
		lacking.Secrets[i] += hostToName(needed.Hosts, tool.Granted.Hosts)
	}
	var flags []string
	for _, kind := range []struct {
		flag  string
		names []string
	}{{"--allow-host", lacking.Hosts}, {"--secret", lacking.Secrets}, {"--call", lacking.Calls}} {
		for _, name := range kind.names {
			flags = append(flags, kind.flag+" "+name)
		}
	}
	flags = append(flags, bindingFlags(lacking.Bindings)...)
	if lacking.Limits != (contracts.Limits{}) {
		flags = append(flags, "--profile "+cmp.Or(profile, "PROFILE"))
	}
	if flags == nil {
		return nil
	}
	return contracts.NotGranted.Errorf("this revision of %s needs more than the tool was granted; "+
		"an administrator can allow it with: qilbee grant %[1]s %s", tool.Name, strings.Join(flags, " "))
}

// CheckCounts bounds the permissions in one tool's record.
func CheckCounts(p contracts.Permissions) error {
	if max(len(p.Hosts), len(p.Secrets), len(p.Calls)) > contracts.MaxChildren {
		return contracts.LimitExceeded.Errorf(
			"a tool may be granted at most %d each of hosts, secrets and children: withdraw some",
			contracts.MaxChildren,
		)
	}
	return nil
}

// Detail describes permissions for the audit log. It is empty if there are none.
func Detail(p contracts.Permissions) map[string]string {
	detail := map[string]string{
		"hosts":    strings.Join(p.Hosts, ","),
		"secrets":  strings.Join(p.Secrets, ","),
		"bindings": strings.Join(bindingFlags(p.Bindings), " "),
		"calls":    strings.Join(p.Calls, ","),
	}
	if p.Limits != (contracts.Limits{}) {
		detail["limits"] = fmt.Sprintf("%+v", p.Limits)
	}
	maps.DeleteFunc(detail, func(_, value string) bool { return value == "" })
	return detail
}

func without(names, others []string) (left []string) {
	for _, name := range names {
		if !slices.Contains(others, name) {
			left = append(left, name)
		}
	}
	return left
}

func above(limit, ceiling int64) int64 {
	if limit > ceiling {
		return limit
	}
	return 0
}

func combine(a, b contracts.Limits, each func(a, b int64) int64) contracts.Limits {
	small := func(a, b int) int { return int(each(int64(a), int64(b))) }
	return contracts.Limits{
		WallMS:      each(a.WallMS, b.WallMS),
		MemoryBytes: each(a.MemoryBytes, b.MemoryBytes),
		Processes:   small(a.Processes, b.Processes),
		InputBytes:  small(a.InputBytes, b.InputBytes),
		OutputBytes: small(a.OutputBytes, b.OutputBytes),
		FileBytes:   each(a.FileBytes, b.FileBytes),
	}
}

// Named checks the hosts, secrets and children that a grant names, and returns them.
func Named(request contracts.GrantRequest) (contracts.Permissions, error) {
	hosts, err := contracts.CleanHosts(request.Hosts)
	bindings, errBindings := contracts.CleanBindings(request.Bindings, request.Secrets)
	named := contracts.Permissions{Hosts: hosts, Secrets: request.Secrets, Bindings: bindings, Calls: request.Calls}
	faults := []error{err, CheckCounts(named), errBindings}
	if request.Withdraw && bindings != nil {
		const whole = "a secret is withdrawn whole, by its name alone: then grant it again as it should be"
		faults = append(faults, contracts.InvalidRequest.Errorf(whole))
	}
	for _, secret := range request.Secrets {
		faults = append(faults, contracts.CheckSecretName(secret))
	}
	for _, child := range request.Calls {
		faults = append(faults, contracts.CheckName("tool", child))
	}
	return named, cmp.Or(faults...)
}
