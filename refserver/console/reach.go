package console

import (
	"fmt"
	"slices"
	"strings"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/artifact"
	"github.com/qilbee-tools/platform/qilbee/language"
	"github.com/qilbee-tools/platform/qilbee/permission"
)

// maxProfiles is how many are searched for a revision's limits.
const maxProfiles = 1000

// A reach is one thing that a revision may use.
type reach struct{ Kind, Name, Note string }

// newReach lists what a revision may use that the one before may not. An empty revision uses nothing.
func newReach(granted contracts.Permissions, before, after contracts.Artifact, profiles []contracts.Profile) []reach {
	var found []reach
	for _, host := range artifact.Without(after.Hosts, before.Hosts) {
		found = append(found, reach{Kind: "Host", Name: host})
	}
	for _, secret := range artifact.Without(after.Secrets, before.Secrets) {
		binding := permission.BindingOf(granted, after.Manifest, secret)
		found = append(found, reach{"Secret", secret, describeBinding(binding)})
	}
	for _, wanted := range artifact.Without(after.Packages.Wanted, before.Packages.Wanted) {
		found = append(found, reach{Kind: "Package", Name: wanted})
	}
	if locked := artifact.Without(lockedBy(after), lockedBy(before)); len(locked) > 0 {
		found = append(found, reach{Kind: "Installs", Name: strings.Join(locked, ", ")})
	}
	for _, child := range after.Components {
		if !slices.Contains(before.Components, child) {
			found = append(found, childReach(child))
		}
	}
	if before.Profile != after.Profile {
		found = append(found, profileReach(before, after, profiles)...)
	}
	return found
}

// lockedBy is the exact version of every package that a revision gets, with those that its packages need.
func lockedBy(r contracts.Artifact) (locked []string) {
	for _, pin := range language.Of(r.Runtime).Pins(r.Packages.Lock) {
		locked = append(locked, pin.Requirement)
	}
	return locked
}

func describeBinding(b contracts.SecretBinding) string {
	switch {
	case b.Raw:
		return "the tool gets the value itself"
	case len(b.Hosts) == 0:
		return "only for a revision with no hosts"
	}
	text := "sent only to " + strings.Join(b.Hosts, ", ")
	if places := slices.Concat(b.Headers, b.Parameters); len(places) > 0 {
		text += ", also in " + strings.Join(places, ", ")
	}
	return text
}

func childReach(child contracts.Component) reach {
	note := fmt.Sprint("release ", child.Release)
	if child.Privileged {
		note += ", which has hosts or secrets"
	}
	return reach{"Child", child.Tool, note}
}

// profileReach lists the runtime and the limits that differ.
func profileReach(before, after contracts.Artifact, profiles []contracts.Profile) (found []reach) {
	if before.Runtime != after.Runtime {
		row := reach{Kind: "Runtime", Name: after.Runtime.Label()}
		if before.Digest != "" {
			row.Note = "before: " + before.Runtime.String()
		}
		found = append(found, row)
	}
	limits, known := limitsOf(after, profiles)
	if !known {
		return append(found, reach{"Limits", "profile " + after.Profile.Short(), "not among the profiles listed"})
	}
	var earlier []string
	if limits, known := limitsOf(before, profiles); known {
		earlier = describeLimits(limits)
	}
	if changed := artifact.Without(describeLimits(limits), earlier); len(changed) > 0 {
		row := reach{Kind: "Limits", Name: strings.Join(changed, ", ")}
		if earlier != nil {
			row.Note = "before: " + strings.Join(artifact.Without(earlier, describeLimits(limits)), ", ")
		}
		found = append(found, row)
	}
	return found
}

// An alert is a change to a revision's runtime that a reviewer must not overlook.
type alert struct{ Title, Detail string }

func alertsOf(before, after contracts.Artifact) (alerts []alert) {
	if before.Digest == "" {
		return nil
	}
	// An empty isolation is bubblewrap, which alone shares the host's kernel.
	if was := before.Runtime.Isolation; was != "" && after.Runtime.Isolation == "" {
		alerts = append(alerts, alert{"Weaker isolation", "It runs under bubblewrap, and no longer under " + was})
	}
	if before.Runtime.Language() != after.Runtime.Language() {
		was, is := language.OfManifest(before.Manifest).Name, language.OfManifest(after.Manifest).Name
		alerts = append(alerts, alert{"Another language", "It is written in " + is + ", and no longer in " + was})
	}
	return alerts
}

func (v *visit) profiles() []contracts.Profile {
	return first(maxProfiles, v.api.Profiles(v.ctx)).Items
}

// limitsOf finds a revision's profile, which is a named one with the revision's hosts added.
func limitsOf(r contracts.Artifact, profiles []contracts.Profile) (_ contracts.Limits, found bool) {
	for _, named := range profiles {
		own, err := artifact.WithHosts(named, r.Hosts)
		if named.Digest == r.Profile || (err == nil && own.Digest == r.Profile) {
			limits := named.Spec.Limits
			limits.FileBytes = limits.Files()
			return limits, true
		}
	}
	return contracts.Limits{}, false
}

// describeLimits leaves out those that are not set.
func describeLimits(l contracts.Limits) (limits []string) {
	if l.WallMS > 0 {
		limits = append(limits, millis(&l.WallMS)+" a call")
	}
	if l.Processes > 0 {
		limits = append(limits, fmt.Sprint(l.Processes, " processes"))
	}
	names := []string{"memory", "input", "output", "files"}
	for i, size := range []int64{l.MemoryBytes, int64(l.InputBytes), int64(l.OutputBytes), l.FileBytes} {
		if size > 0 {
			limits = append(limits, contracts.FormatBytes(size)+" of "+names[i])
		}
	}
	return limits
}

// ReachSummary names the alerts, and counts the hosts, secrets, packages and children that are new.
func (p proposal) ReachSummary() string {
	counts := map[string]int{}
	for _, r := range p.Reach {
		counts[r.Kind]++
	}
	var parts []string
	for _, a := range p.Alerts {
		parts = append(parts, a.Title)
	}
	for _, kind := range [][2]string{{"Host", "host"}, {"Secret", "secret"}, {"Package", "package"}, {"Child", "tool"}} {
		if n := counts[kind[0]]; n > 0 {
			parts = append(parts, count(n, kind[1]))
		}
	}
	if counts["Package"] == 0 && counts["Installs"] > 0 {
		parts = append(parts, "Other package versions")
	}
	return strings.Join(parts, ", ")
}
