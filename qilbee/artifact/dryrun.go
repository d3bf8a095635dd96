package artifact

import (
	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
)

const dryRunDescription = "A copy that a dry run made, to call. It cannot be released."

// DryRunCopy returns an artifact that runs as another does. Its description gives it other Content, so that
// a later push of the revision gets an artifact of its own, with the lineage and the options of that push.
func DryRunCopy(a contracts.Artifact) (_ contracts.Artifact, err error) {
	a.Manifest, a.Given, a.Options = withoutHistory(a.Manifest), nil, nil
	a.Description = dryRunDescription
	a.Digest, err = digest.Of(a.Manifest)
	return a, err
}

// CheckNotDryRunCopy refuses what DryRunCopy made.
func CheckNotDryRunCopy(a contracts.Artifact) error {
	if a.Description == dryRunDescription {
		return contracts.InvalidRequest.Errorf(
			"artifact %s of %s is a dry run's copy: ship the file instead", a.Digest.Short(), a.Tool,
		)
	}
	return nil
}
