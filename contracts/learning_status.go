package contracts

// RuntimeStatus says what a scope's background work is doing.
type RuntimeStatus struct {
	Learning LearningStatus `json:"learning"`
}

// Automation is the four independent switches of a scope's learning.
type Automation struct {
	Trials  bool `json:"trials"`
	Reviews bool `json:"reviews"`
	Archive bool `json:"archive"`
	Safety  bool `json:"safety"`
}

// LearningStatus describes work and checkpoints, and never a gain.
type LearningStatus struct {
	Compiled            bool              `json:"compiled"`
	Registered          bool              `json:"registered"`
	RegistrationEnabled bool              `json:"registration_enabled"`
	BindingsReady       bool              `json:"bindings_ready"`
	AutomaticAllowed    bool              `json:"automatic_allowed"`
	Running             bool              `json:"running" doc:"Whether a pass is under way, on any server."`
	Automation          Automation        `json:"automation"`
	BlockedReasons      []string          `json:"blocked_reasons"`
	Readiness           Readiness         `json:"product_readiness"`
	Capacity            *LearningCapacity `json:"capacity" doc:"Null but for an auditor."`
	LastPass            *LearningPass     `json:"last_pass" doc:"Null but for an auditor."`
}

// Readiness is the next thing that stands between a scope and automatic trials.
type Readiness struct {
	State    string `json:"state" enum:"services_missing,identity_mismatch,calibration_missing,awaiting_approval,ready"`
	NextStep string `json:"next_step"`
	Template string `json:"template"`
	// Revalidation is always true: readiness authorises no job by itself.
	Revalidation bool `json:"per_item_revalidation"`
}

// LearningStorage bounds a scope's history.
type LearningStorage struct {
	MaximumRecords       int   `json:"maximum_records"`
	MaximumReservedBytes int64 `json:"maximum_reserved_bytes"`
}

// LearningCapacity is how much of its room a scope has used.
type LearningCapacity struct {
	HotJobs            int             `json:"hot_jobs"`
	MaximumHotJobs     int             `json:"maximum_hot_jobs"`
	ArchivedJobs       int             `json:"archived_jobs"`
	RetainedIdentities int             `json:"retained_identities"`
	ReservedBytes      int64           `json:"reserved_bytes" doc:"A reservation, and not a measure."`
	Storage            LearningStorage `json:"storage"`
}

// LearningPass is what one pass of the scheduler did.
type LearningPass struct {
	StartedAtMS     int64    `json:"started_at_ms"`
	FinishedAtMS    int64    `json:"finished_at_ms"`
	Enrolled        int      `json:"enrolled"`
	Driven          int      `json:"driven"`
	Observed        int      `json:"observed"`
	Settled         int      `json:"settled"`
	Archived        int      `json:"archived"`
	ReviewsChecked  int      `json:"reviews_checked"`
	ReviewsEnrolled int      `json:"reviews_enrolled"`
	SafetyResolved  int      `json:"safety_resolved"`
	Blocked         []string `json:"blocked"`
}

// TaskFamily is the one kind of task that the learning runtime supports.
const TaskFamily = "tool_workflow.precondition.v1"

// Explained fills in the reasons that follow from the rest of a status.
func (s LearningStatus) Explained(installed bool) LearningStatus {
	s.Readiness.Template, s.Readiness.Revalidation = TaskFamily, true
	if !installed {
		s.Readiness.State = "services_missing"
		s.Readiness.NextStep = "give the server a learning configuration for this scope"
	}
	for _, reason := range []struct {
		applies bool
		code    string
	}{
		{!s.Registered, "learning_not_registered"},
		{!s.BindingsReady, "learning_bindings_not_installed"},
		{!s.AutomaticAllowed, "automatic_host_work_disabled"},
		{s.Registered && !s.RegistrationEnabled, "learning_registration_disabled"},
		{!s.Automation.Trials, "automatic_trials_disabled"},
		{!s.Automation.Reviews, "automatic_reviews_disabled"},
	} {
		if reason.applies {
			s.BlockedReasons = append(s.BlockedReasons, reason.code)
		}
	}
	return s
}
