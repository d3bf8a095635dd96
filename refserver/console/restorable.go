package console

import (
	"errors"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/qilbee/release"
)

// restoreReads is the most reads that a page spends on finding what can be rolled back to.
const restoreReads = 40

var errTooManyReads = errors.New("finding out would take too many reads")

// A restorer asks the rule of rollbacks, so that a page offers none that is sure to be refused.
type restorer struct {
	*visit
	tool      contracts.Tool
	reads     int
	tools     map[string]contracts.Tool
	revisions map[digest.Digest][]contracts.Component
	// usable are the children that were checked already.
	usable map[digest.Digest]bool
}

// restorerOf takes the revisions that the page has read anyway.
func (v *visit) restorerOf(tool contracts.Tool, known ...contracts.Artifact) *restorer {
	r := &restorer{
		visit: v, tool: tool, tools: map[string]contracts.Tool{tool.Name: tool},
		revisions: map[digest.Digest][]contracts.Component{}, usable: map[digest.Digest]bool{},
	}
	for _, revision := range known {
		r.revisions[revision.Digest] = revision.Components
	}
	return r
}

func (r *restorer) spend() error {
	r.reads++
	if r.reads > restoreReads {
		return errTooManyReads
	}
	return nil
}

// target is the release that a rollback would return to. 0 asks for the default.
func (r *restorer) target(to int) (contracts.Release, error) {
	history := func(number int) (contracts.Release, error) {
		if err := r.spend(); err != nil {
			return contracts.Release{}, err
		}
		return r.api.Release(r.ctx, r.tool.Name, number)
	}
	return release.RollbackTarget(r.tool, contracts.RollbackRequest{To: to}, history, r.checkPins)
}

// checkPins passes what it has no reads left for. The API has the last word.
func (r *restorer) checkPins(tool contracts.Tool, revision digest.Digest) error {
	if err := r.checkBelow(tool.Name, revision); !errors.Is(err, errTooManyReads) {
		return err
	}
	return nil
}

func (r *restorer) checkBelow(name string, revision digest.Digest) error {
	children, known := r.revisions[revision]
	if !known {
		if err := r.spend(); err != nil {
			return err
		}
		found, err := r.api.Artifact(r.ctx, name, string(revision))
		if err != nil {
			return err
		}
		children, r.revisions[revision] = found.Components, found.Components
	}
	for _, child := range children {
		if err := r.checkChild(child); err != nil {
			return err
		}
	}
	return nil
}

func (r *restorer) checkChild(child contracts.Component) (err error) {
	if r.usable[child.Artifact] {
		return nil
	}
	owner, known := r.tools[child.Tool]
	if !known {
		if err := r.spend(); err != nil {
			return err
		}
		if owner, err = r.api.Tool(r.ctx, child.Tool); err != nil {
			return err
		}
		r.tools[child.Tool] = owner
	}
	if err := release.CheckUsable(owner, child.Artifact); err != nil {
		return contracts.Wrap(err, "a child")
	}
	err = r.checkBelow(child.Tool, child.Artifact)
	r.usable[child.Artifact] = err == nil
	return err
}

// CanRestore reports whether the visitor can roll back to a release, and that would change what runs.
func (r *restorer) CanRestore(to contracts.Release) bool {
	return r.Can(contracts.CanPublish) && to.Artifact != r.tool.Release.Artifact &&
		release.CheckUsable(r.tool, to.Artifact) == nil && r.checkPins(r.tool, to.Artifact) == nil
}
