package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/language"
	"github.com/qilbee-tools/platform/qilbee/release"
)

// pinnedChild is a component, and what has happened to its tool since it was pinned.
type pinnedChild struct {
	contracts.Component
	// NewerRelease is the current one, if that is of another artifact.
	NewerRelease int                   `json:"newer_release,omitzero"`
	Revoked      *contracts.Revocation `json:"revoked,omitzero"`
}

// toolReport is what show prints.
type toolReport struct {
	contracts.Tool
	Artifact *contracts.Artifact `json:"artifact"`
	Children []pinnedChild       `json:"children,omitzero"`
	Review   *contracts.Review   `json:"review,omitzero"`
}

func (a *app) show() *cobra.Command {
	var source bool
	cmd := newCommand("show NAME [REVISION]", "Show a tool's current revision, or one by release number or digest")
	cmd.Flags().BoolVar(&source, "source", false, "print only the source")
	return a.withClient(cmd, func(ctx context.Context, args []string) error {
		tool, err := a.client.Tool(ctx, args[0])
		if err != nil {
			return err
		}
		current := tool.Latest
		if tool.Release != nil {
			current = tool.Release.Artifact
		}
		bare := current == "" && len(args) == 1
		if bare && source {
			return contracts.NotFound.Errorf("%s has no revision yet", tool.Name)
		}
		if bare {
			return a.print(toolReport{Tool: tool}, func() {
				a.say("%s has no revision yet, and is under %s\n\n%s",
					tool.Name, policyName(tool.Policy), field("granted", permissions(tool.Granted)))
			})
		}
		revision, err := a.revision(ctx, tool.Name, cmp.Or(optional(args, 1), string(current)))
		if err != nil {
			return err
		}
		if revision.Kind == contracts.KindProcedure {
			return a.showProcedure(ctx, tool.Name, optional(args, 1), source)
		}
		children, err := a.pinnedChildren(ctx, revision)
		if err != nil {
			return err
		}
		review, err := a.lastReview(ctx, tool.Name)
		if err != nil {
			return err
		}
		shown := toolReport{tool, &revision, children, review}
		return a.print(shown, func() {
			if source {
				a.saySource(revision)
			} else {
				a.sayTool(shown)
			}
		})
	})
}

func (a *app) saySource(revision contracts.Artifact) {
	fmt.Fprint(a.verbatim(), revision.Source)
	if len(revision.Modules) > 0 {
		a.note("it also has %s, which --json prints and qilbee pull saves", count(len(revision.Modules), "module"))
	}
	if len(revision.Files) > 0 {
		a.note("it also has %s, which qilbee pull saves", count(len(revision.Files), "data file"))
	}
}

func (a *app) pinnedChildren(ctx context.Context, revision contracts.Artifact) (children []pinnedChild, err error) {
	for _, component := range revision.Components {
		tool, err := a.client.Tool(ctx, component.Tool)
		if err != nil {
			return nil, contracts.Wrap(err, "the child "+component.Tool)
		}
		child := pinnedChild{Component: component, Revoked: tool.Revocation(component.Artifact)}
		if tool.Release != nil && tool.Release.Artifact != component.Artifact {
			child.NewerRelease = tool.Release.Number
		}
		children = append(children, child)
	}
	return children, nil
}

func (a *app) sayTool(shown toolReport) {
	state, revision := "not released", *shown.Artifact
	if shown.Release != nil {
		state = fmt.Sprint("at release ", shown.Release.Number)
	}
	a.say("%s is %s, and holds %s under %s\n", shown.Name, state, count(shown.Cases, "case"), policyName(shown.Policy))
	a.say("artifact:    %s\nparent:      %s\n%s",
		revision.Digest, cmp.Or(revision.Parent, "none"), describeRevision(revision))
	var versions []string
	for _, pin := range language.Of(revision.Runtime).Pins(revision.Packages.Lock) {
		versions = append(versions, pin.Requirement)
	}
	if len(versions) > 0 {
		a.sayField("locked", "%s", oneLine(strings.Join(versions, " ")))
	}
	for _, child := range shown.Children {
		line := describeChild(child.Component)
		if child.NewerRelease > 0 {
			line += fmt.Sprintf("; it has a newer release, %d", child.NewerRelease)
		}
		if child.Revoked != nil {
			line += fmt.Sprintf("; revoked by %s: %s", child.Revoked.RevokedBy, oneLine(child.Revoked.Reason))
		}
		a.say("%s", line)
	}
	a.sayField("granted", "%s", permissions(shown.Granted))
	if err := release.CheckNotArchived(shown.Tool); err != nil {
		a.say("%s", oneLine(err.Error()))
	}
	if revocation := shown.Revocation(revision.Digest); revocation != nil {
		a.say("revoked by %s: %s", revocation.RevokedBy, oneLine(revocation.Reason))
	}
	if shown.Release != nil && shown.Release.Fallback.To > 0 {
		a.say("%s", describeFallback(*shown.Release))
	}
	if shown.Canary != nil {
		a.say("it has %s; see qilbee canary show %s", describeCanary(*shown.Canary), shown.Name)
	}
	if shown.Review != nil {
		a.say("last %s", describeReview(*shown.Review))
	}
}

func policyName(policy contracts.Policy) string {
	if policy.LiveEval {
		return policy.Rule + " with live evaluation"
	}
	return policy.Rule
}

// describeRevision has a line for each file, package, host and secret, so that a diff shows which changed.
func describeRevision(r contracts.Artifact) string {
	lines := []string{
		field("function", oneLine(r.Function)), field("description", oneLine(r.Description)),
		field("input", string(r.InputSchema)), field("output", string(r.OutputSchema)),
		field("runtime", r.Runtime.Label()+", profile "+r.Profile.Short()),
	}
	each := func(name string, values []string) {
		for _, value := range values {
			lines = append(lines, field(name, oneLine(value)))
		}
	}
	if r.Framework != "" {
		each("framework", []string{r.Framework})
	}
	each("module", r.Modules.Paths())
	for _, file := range r.Files.List() {
		each("file", []string{fmt.Sprintf("%s (%s, %s)", file.Name, roughSize(file.Size), file.Digest.Short())})
	}
	each("package", r.Packages.Wanted)
	each("host", r.Hosts)
	each("secret", r.Secrets)
	return strings.Join(lines, "\n")
}

func describeChild(child contracts.Component) string {
	return field("child", fmt.Sprintf("%s release %d (artifact %s)", child.Tool, child.Release, child.Artifact.Short()))
}

// showProcedure shows a revision with its standing. With no reference, it is the recommended one, if any is.
func (a *app) showProcedure(ctx context.Context, name, reference string, sourceOnly bool) error {
	p, err := a.client.Procedure(ctx, name, reference)
	if err != nil {
		return err
	}
	return a.print(p, func() {
		if sourceOnly {
			fmt.Fprint(a.verbatim(), p.Artifact.Source)
			return
		}
		advice := "not recommended"
		if p.Recommended {
			advice = "recommended until " + oneLine(p.ExpiresAt)
		} else if len(p.Reasons) > 0 {
			advice += ": " + join(p.Reasons)
		}
		a.say("procedure %s is %s, and %s\n\n%s\n\n%s",
			name, p.Standing, advice, field("artifact", string(p.Artifact.Digest)), indent("  ", p.Artifact.Source))
	})
}
