package console

import (
	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/artifact"
)

// A proposal is a decision's candidate, beside what it would replace.
type proposal struct {
	tool   contracts.Tool
	policy contracts.PolicySpec
	// Baseline is empty if the candidate was compared with no tool.
	Baseline, Candidate contracts.Artifact
	// Development is the request that led to the candidate, if one did.
	Development *contracts.Development

	Files []fileDiff
	// Others are the files that have no lines to compare.
	Others []otherFile
	// Interface is the diff of its function, description and schemas.
	Interface []diffLine
	Reach     []reach
	Alerts    []alert
	// Breaks says how publishing it would break callers.
	Breaks []string
}

func (v *visit) proposalOf(e contracts.Evaluation) (p proposal, err error) {
	if p.tool, err = v.api.Tool(v.ctx, e.Tool); err != nil {
		return p, err
	}
	policy, err := v.api.Policy(v.ctx, e.Tool)
	if err != nil {
		return p, err
	}
	p.policy = policy.Parameters
	if p.Baseline, p.Candidate, err = v.revisionPair(e.Tool, e.Baseline, e.Candidate); err != nil {
		return p, err
	}
	var profiles []contracts.Profile
	if p.Baseline.Profile != p.Candidate.Profile {
		profiles = v.profiles()
	}
	p.Reach, p.Alerts = newReach(p.tool.Granted, p.Baseline, p.Candidate, profiles), alertsOf(p.Baseline, p.Candidate)
	p.Development = v.developmentOf(p.Candidate)
	p.Others = otherFiles(p.Baseline.Manifest, p.Candidate.Manifest)
	if p.Files, err = fileDiffs(p.Baseline, p.Candidate); err != nil {
		return p, err
	}
	if p.Interface, err = diff("", describeInterface(p.Baseline), describeInterface(p.Candidate)); err != nil {
		return p, err
	}
	if current := p.tool.Release; current != nil && current.Number == e.BaselineRelease {
		p.Breaks, err = v.breaksOf(*current, p)
	}
	return p, err
}

// breaksOf reads the release's revision only if that is not the baseline, as after a revocation.
func (v *visit) breaksOf(current contracts.Release, p proposal) (_ []string, err error) {
	replaced := p.Baseline
	if replaced.Digest != current.Artifact {
		if replaced, err = v.api.Artifact(v.ctx, current.Tool, string(current.Artifact)); err != nil {
			return nil, err
		}
	}
	return artifact.Breaks(replaced.Signature, p.Candidate.Signature), nil
}

// developmentOf does not take a revision's word for its request, since a push may name any.
func (v *visit) developmentOf(r contracts.Artifact) *contracts.Development {
	if contracts.CheckID(r.Request) != nil {
		return nil
	}
	d, err := v.api.Development(v.ctx, r.Request, 0, 0)
	if err != nil {
		return nil
	}
	for _, attempt := range d.Attempts {
		if attempt.Candidate == r.Digest {
			return &d
		}
	}
	return nil
}

func (p proposal) FilesChanged() int { return len(p.Files) + len(p.Others) }

// Lines counts the lines of its files that are added, or removed.
func (p proposal) Lines(kind string) (n int) {
	for _, file := range p.Files {
		for _, line := range file.Lines {
			if line.Kind == kind {
				n++
			}
		}
	}
	return n
}

// An otherFile is a data file, or a module with no text, that two revisions do not share.
type otherFile struct {
	Path, Change string
	// Before and After are its sizes, where the revision has it.
	Before, After string
}

func otherFiles(before, after contracts.Manifest) (files []otherFile) {
	add := func(path, was, is string) {
		change := "changed"
		if was == "" {
			change = "added"
		} else if is == "" {
			change = "removed"
		}
		files = append(files, otherFile{path, change, was, is})
	}
	for _, path := range contracts.Union(before.Files.Paths(), after.Files.Paths()) {
		if before.Files[path] != after.Files[path] {
			add(path, dataSize(before, path), dataSize(after, path))
		}
	}
	for _, path := range contracts.Union(before.Modules.Paths(), after.Modules.Paths()) {
		_, had := before.Modules[path]
		switch _, has := after.Modules[path]; {
		case before.Modules[path] != after.Modules[path]:
		case !had:
			add(path, "", "empty")
		case !has:
			add(path, "empty", "")
		}
	}
	return files
}

func dataSize(m contracts.Manifest, path string) string {
	if file, found := m.Files[path]; found {
		return contracts.FormatBytes(file.Size)
	}
	return ""
}
