package learningfile

import (
	"errors"

	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/qilbee/learning"
)

// Derived is a field whose value follows from the rest of its scope.
type Derived struct {
	Field      string
	Has, Needs digest.Digest
}

// Digests works each derived field out as if those before it were already
// right, so that one round of copying is enough. It approves nothing.
func (s Scope) Digests() ([]Derived, error) {
	var fields []Derived
	derive := func(field string, value *digest.Digest, needs digest.Digest) {
		fields, *value = append(fields, Derived{field, *value, needs}), needs
	}
	budget, err := learning.Digest(s.Registration.Budget)
	if err != nil {
		return nil, err
	}
	derive("identity.budget_digest", &s.Identity.BudgetDigest, budget)
	derive("registration.rule_digest", &s.Registration.RuleDigest, learning.RuleDigest())
	observer, err := s.observerConfiguration()
	if err != nil {
		return nil, err
	}
	if s.WorkflowDigest != "" {
		derive("registration.observer.configuration_digest", &s.Registration.Observer.ConfigurationDigest, observer)
	}
	var calibration learning.Calibration
	if s.Calibration != nil {
		calibration = *s.Calibration
	}
	contract, err := s.Registration.Contract()
	if err != nil {
		return nil, err
	}
	derive("calibration.contract_digest", &calibration.ContractDigest, contract)
	derive("calibration.environment_digest", &calibration.EnvironmentDigest, s.Identity.EnvironmentDigest)
	whole, err := learning.Digest(calibration)
	if s.Calibration != nil {
		derive("registration.calibration_digest", &s.Registration.CalibrationDigest, whole)
	}
	return fields, err
}

// observerConfiguration returns the digest that the file states if the workflow is not given.
func (s Scope) observerConfiguration() (digest.Digest, error) {
	switch {
	case s.WorkflowDigest == "":
		return s.Registration.Observer.ConfigurationDigest, nil
	case !s.WorkflowDigest.Valid():
		return "", errors.New("workflow_digest must be sha256: and 64 hexadecimal digits")
	}
	return learning.ObserverConfiguration(
		learning.Pin{ContentDigest: s.WorkflowDigest, ArtifactRef: "kip:artifact:" + string(s.WorkflowDigest)},
		s.Registration.Budget,
	)
}
