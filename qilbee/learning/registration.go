package learning

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/contracts/strictjson"
)

const (
	// CalibrationFormat marks a Calibration.
	CalibrationFormat = "anda-brain:learning-calibration-v1"
	// MaxMessageBytes bounds each message, and a calibration.
	MaxMessageBytes = 256 << 10

	principalPrefix = "kip:principal:"
	systemPrincipal = principalPrefix + "system"
	maxLabel        = 256
)

// RuleDigest names the comparison, paired-hoeffding.v1, on this protocol.
func RuleDigest() digest.Digest {
	return digest.Bytes([]byte(`{"engine":"anda-brain:paired-bounded-v2"}`))
}

// Registration is the terms of a scope's trials. It can never change.
type Registration struct {
	ID                      string            `json:"registration_id"`
	ControllerControlDomain string            `json:"controller_control_domain"`
	ExecutorControlDomain   string            `json:"executor_control_domain"`
	ExecutorPrincipal       string            `json:"executor_principal"`
	Observer                ObserverControl   `json:"observer"`
	TaskFamily              string            `json:"task_family"`
	ModelDigest             digest.Digest     `json:"model_digest"`
	ToolVersions            map[string]string `json:"tool_versions"`
	Budget                  Budget            `json:"budget"`
	Alpha                   float64           `json:"alpha"`
	MinimumEffect           float64           `json:"minimum_effect"`
	MaximumFailureRate      float64           `json:"maximum_failure_rate"`
	MinimumPairs            int               `json:"minimum_pairs"`
	MaximumPairs            int               `json:"maximum_pairs"`
	MaximumJobs             int               `json:"maximum_jobs"`
	ReconcileTimeoutMS      int64             `json:"reconcile_timeout_ms"`
	RuleDigest              digest.Digest     `json:"rule_digest"`
	CalibrationDigest       digest.Digest     `json:"calibration_digest"`
}

// Calibration records how an operator chose a registration's figures. Only its form is checked.
type Calibration struct {
	Format             string          `json:"format"`
	ReviewedBy         string          `json:"reviewed_by"`
	Approved           bool            `json:"approved_for_automatic_trials"`
	ContractDigest     digest.Digest   `json:"contract_digest"`
	EnvironmentDigest  digest.Digest   `json:"environment_digest"`
	TrainingManifest   json.RawMessage `json:"training_manifest"`
	ValidationManifest json.RawMessage `json:"validation_manifest"`
	Report             json.RawMessage `json:"report"`
}

// Contract digests the terms that a calibration is of.
func (r Registration) Contract() (digest.Digest, error) {
	return Digest(map[string]any{
		"model":                r.ModelDigest,
		"tools":                r.ToolVersions,
		"rule":                 r.RuleDigest,
		"task_family":          r.TaskFamily,
		"budget":               r.Budget,
		"observer":             r.Observer,
		"alpha":                r.Alpha,
		"minimum_effect":       r.MinimumEffect,
		"maximum_failure_rate": r.MaximumFailureRate,
		"minimum_pairs":        r.MinimumPairs,
		"maximum_pairs":        r.MaximumPairs,
	})
}

// ObserverConfiguration is the digest that an observer of this workflow and budget must have.
func ObserverConfiguration(workflow Pin, budget Budget) (digest.Digest, error) {
	return Digest(map[string]any{"verifier": "bounded-first-commit-v1", "workflow": workflow, "budget": budget})
}

// Check refuses terms that are out of range, or that do not describe the executor.
func (r Registration) Check(executor Identity) error {
	b, observer := r.Budget, r.Observer
	within := func(n, most uint64) bool { return n >= 1 && n <= most }
	tools := len(r.ToolVersions) >= 1 && len(r.ToolVersions) <= 64
	for name, version := range r.ToolVersions {
		tools = tools && isLabel(name, maxLabel) && isLabel(version, maxLabel)
	}
	return firstBroken(
		rule{r.TaskFamily == contracts.TaskFamily, "task_family must be " + contracts.TaskFamily},
		rule{
			isLabel(r.ID, maxLabel) && isLabel(r.ControllerControlDomain, maxLabel) && isLabel(r.ExecutorControlDomain, maxLabel) &&
				isLabel(observer.ControlDomain, maxLabel),
			"registration_id and each control domain must be 1 to 256 bytes",
		},
		rule{
			isPrincipal(r.ExecutorPrincipal) && isPrincipal(observer.PrincipalID),
			"the executor's and the observer's principals must start with " + principalPrefix,
		},
		rule{
			observer.PrincipalID != r.ExecutorPrincipal && observer.PrincipalID != systemPrincipal,
			"the observer must be neither the executor nor the system",
		},
		rule{
			observer.ControlDomain != r.ControllerControlDomain && observer.ControlDomain != r.ExecutorControlDomain,
			"the observer must have a control domain of its own",
		},
		rule{tools, "tool_versions must have 1 to 64 entries, each of 1 to 256 bytes"},
		rule{
			within(b.ToolCalls, maxEvents) && within(b.ElapsedMS, 3_600_000) && within(b.InputTokens, 1_000_000) &&
				within(b.OutputTokens, 1_000_000),
			"a budget has 1 to 64 tool_calls, up to 3600000 elapsed_ms, and 1 to 1000000 of each kind of token",
		},
		rule{
			r.Alpha > 0 && r.Alpha < 1 && r.MinimumEffect > 0 && r.MinimumEffect <= 1 && r.MaximumFailureRate >= 0 &&
				r.MaximumFailureRate <= 1,
			"alpha must be between 0 and 1, minimum_effect above 0 and at most 1, and maximum_failure_rate from 0 to 1",
		},
		rule{
			r.MinimumPairs >= 2 && r.MinimumPairs <= r.MaximumPairs && r.MaximumPairs <= 512,
			"minimum_pairs and maximum_pairs must rise within 2 to 512",
		},
		rule{r.MaximumJobs >= 1 && r.MaximumJobs <= 32, "maximum_jobs must be from 1 to 32"},
		rule{
			r.ReconcileTimeoutMS >= 1 && r.ReconcileTimeoutMS <= 30_000,
			"reconcile_timeout_ms must be from 1 to 30000",
		},
		rule{r.RuleDigest == RuleDigest(), "rule_digest must be " + string(RuleDigest())},
		rule{
			r.ModelDigest.Valid() && observer.ConfigurationDigest.Valid() && executor.EnvironmentDigest.Valid() &&
				executor.BaseMemoryDigest.Valid(),
			"the digests of the model, the observer's configuration, the environment and the base memory must each be sha256: and 64 hexadecimal digits",
		},
		rule{
			executor.PrincipalID == r.ExecutorPrincipal && executor.ControlDomain == r.ExecutorControlDomain && executor.ModelDigest == r.ModelDigest &&
				SameJSON(executor.ToolVersions, r.ToolVersions),
			"the identity must have the registration's principal, control domain, model and tools",
		},
		rule{Digests(b, executor.BudgetDigest), "the identity's budget_digest is not that of the budget"},
	)
}

// Check refuses a calibration that is not of exactly these terms, in this environment.
func (c Calibration) Check(r Registration, executor Identity) error {
	contract, err := r.Contract()
	if err != nil {
		return err
	}
	encoded, err := strictjson.Marshal(c)
	if err != nil {
		return err
	}
	barred := []string{r.ExecutorPrincipal, r.Observer.PrincipalID, systemPrincipal, principalPrefix + "anonymous"}
	return firstBroken(
		rule{c.Format == CalibrationFormat, "the calibration's format must be " + CalibrationFormat},
		rule{len(encoded) <= MaxMessageBytes, "the calibration is over the limit of 256 KiB"},
		rule{
			isPrincipal(c.ReviewedBy) && !slices.Contains(barred, c.ReviewedBy),
			"reviewed_by must be a principal other than the executor, the observer, system and anonymous",
		},
		rule{
			contracts.IsObject(c.TrainingManifest) && contracts.IsObject(c.ValidationManifest) &&
				contracts.IsObject(c.Report),
			"the manifests and the report must be objects",
		},
		rule{!SameJSON(c.TrainingManifest, c.ValidationManifest), "the training and validation manifests must differ"},
		rule{
			c.EnvironmentDigest == executor.EnvironmentDigest,
			"the calibration is of another environment than the identity's",
		},
		rule{
			c.ContractDigest == contract,
			"the calibration is of other terms: the registration's contract_digest is " + string(contract),
		},
		rule{Digests(c, r.CalibrationDigest), "the registration's calibration_digest is not that of this calibration"},
	)
}

// Check refuses an executor that is not the registered one, or that lacks a capability.
func (c Capabilities) Check(r Registration, executor Identity) error {
	return firstBroken(
		rule{c.Format == Format, "it speaks another format"},
		rule{SameJSON(c.Identity, executor), "its identity is not the configured one"},
		rule{c.CalibrationDigest == r.CalibrationDigest, "it has another calibration_digest"},
		rule{
			c.ResetIsolated && c.RequestIdempotency && c.AuthoritativeStatus && c.FenceAndDeadline && c.Cancellation &&
				c.CompleteJournal,
			"it lacks one of the six capabilities",
		},
	)
}

func isPrincipal(name string) bool {
	rest, prefixed := strings.CutPrefix(name, principalPrefix)
	return prefixed && isLabel(rest, maxLabel-len(principalPrefix))
}
