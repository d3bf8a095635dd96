package invocation

// Purpose is why a call is made. All that differs between calls follows from it, by the table below.
type Purpose int

// The purposes.
const (
	// Live is a caller's call of a tool's current release.
	Live Purpose = iota
	// Draft is an author's call of a revision that they name.
	Draft
	// Evaluation runs a visible case.
	Evaluation
	// HiddenEvaluation runs a hidden case, for an evaluation or a review.
	HiddenEvaluation
	// Comparison is a call that an outside harness makes for an evaluation.
	Comparison
	// Development tests a candidate that a model wrote.
	Development
	// DryRun runs a visible case for an author, towards no decision.
	DryRun
	// Recording is an administrator's call of a draft, whose exchanges are to become a case.
	Recording
	// Replay runs a revision on the input of an earlier live call (R7).
	Replay
	// Child is a composite's call of a release that it pinned.
	Child
)

// Secrets is what a call gets for the secrets that its tool was granted.
type Secrets int

// The ways to give secrets.
const (
	NoSecrets Secrets = iota
	RealSecrets
	// RealIfLiveEval is RealSecrets if the request has Consent to be live, and otherwise NoSecrets.
	RealIfLiveEval
	// Placeholders let a model's candidate run as it would, with nothing real to leak into the next prompt.
	Placeholders
)

// Consent says on whose authority an unreleased call may have real effects (E6).
type Consent int

// The kinds of consent.
const (
	// ByPolicy needs live_eval in the tool's policy now. Without that, a call that could have effects is refused.
	ByPolicy Consent = iota
	// ByAdministrator was given for this call, or for its evaluation, whatever the policy.
	ByAdministrator
	// NoConsent has the call played back, if need be from an empty list of exchanges.
	NoConsent
)

// ConsentOf is the consent of work that started under a policy, which no later change of policy can then make live.
func ConsentOf(liveEval bool) Consent {
	if liveEval {
		return ByPolicy
	}
	return NoConsent
}

// Rules are what a purpose gives a call.
type Rules struct {
	// Secrets are the call's own, and ChildSecrets those of every call below it.
	Secrets, ChildSecrets Secrets
	// Unreleased calls run code that nobody has published. They reach the network only with Consent.
	Unreleased bool
	// Offline calls never have that.
	Offline bool
	// Quota is whether the call counts against its tenant's limits. Evaluations and
	// developments pace themselves, and a child's root may hold the tenant's last place.
	Quota bool
	// Graded is whether the tool is judged on the call.
	Graded bool
	// Hidden calls are known only to their caller and to auditors (R6).
	Hidden bool
}

var rules = map[Purpose]Rules{
	Live:       {Secrets: RealSecrets, ChildSecrets: RealSecrets, Quota: true},
	Draft:      {Secrets: NoSecrets, ChildSecrets: RealSecrets, Unreleased: true, Quota: true},
	Evaluation: {Secrets: RealIfLiveEval, ChildSecrets: RealSecrets, Unreleased: true, Graded: true},
	HiddenEvaluation: {
		Secrets:      RealIfLiveEval,
		ChildSecrets: RealSecrets,
		Unreleased:   true,
		Graded:       true,
		Hidden:       true,
	},
	Comparison: {
		Secrets:      RealIfLiveEval,
		ChildSecrets: RealSecrets,
		Unreleased:   true,
		Graded:       true,
		Hidden:       true,
		Quota:        true,
	},
	Development: {Secrets: Placeholders, ChildSecrets: Placeholders, Unreleased: true, Offline: true, Graded: true},
	DryRun: {
		Secrets:      NoSecrets,
		ChildSecrets: NoSecrets,
		Unreleased:   true,
		Offline:      true,
		Graded:       true,
		Quota:        true,
	},
	Replay:    {Secrets: NoSecrets, ChildSecrets: NoSecrets, Unreleased: true, Offline: true, Graded: true},
	Recording: {Secrets: RealSecrets, ChildSecrets: RealSecrets, Unreleased: true, Quota: true},
}

// Rules looks up the request's purpose. A child is a release, and takes the rest from the root of its tree.
func (r Request) Rules() Rules {
	if r.Purpose != Child {
		return rules[r.Purpose]
	}
	root := rules[r.RootPurpose]
	return Rules{Secrets: root.ChildSecrets, ChildSecrets: root.ChildSecrets, Graded: root.Graded, Hidden: root.Hidden}
}
