package conformance

// check is one rule of docs/spec.md.
type check struct {
	name  string
	level Level
	// guarantees are the labels of what it checks.
	guarantees string
	run        func(*trial)
	// disrupts, if set, is the part that it kills. Such checks run one at a time.
	disrupts func(Target) Hooks
	optional bool
}

func gateway(t Target) Hooks      { return t.Gateway }
func realExecutor(t Target) Hooks { return t.RealExecutor }
func database(t Target) Hooks     { return t.Database }

var checks = []check{
	// The acceptance matrix.
	{"cross-tenant-denial", Core, "", crossTenantDenial, nil, false},
	{"duplicate-prevention", Core, "I2 I3", duplicatePrevention, nil, false},
	{"changed-input-conflict", Core, "I3", changedInputConflict, nil, false},
	{"wrong-artifact-rejection", Core, "I6", wrongArtifactRejection, nil, false},
	{"wrong-environment-rejection", Core, "I6", wrongEnvironmentRejection, nil, false},
	{"executor-failure", Core, "I2 I5", executorFailure, nil, false},
	{"gateway-crash-after-dispatch", Core, "I1 I2", gatewayCrashAfterDispatch, gateway, false},
	{"cancellation-races", Core, "I5 I7", cancellationRaces, nil, false},
	{"unavailable-accounting", Core, "I8 R2", unavailableAccounting, nil, false},
	{"replay-after-restart", Core, "I3 S1", replayAfterRestart, gateway, false},
	{"rollback-to-exact-artifact", Core, "R4 I10", rollbackToExactArtifact, nil, false},

	{"separate-capabilities", Core, "", separateCapabilities, nil, false},
	{"reservation-before-dispatch", Core, "I1", reservationBeforeDispatch, nil, false},
	{"replay-before-refusal", Core, "I3", replayBeforeRefusal, nil, false},
	{"hang-up-cancels-nothing", Core, "I3", hangUpCancelsNothing, nil, false},
	{"refusal-uses-no-id", Core, "I3 I9", refusalUsesNoID, nil, false},
	{"input-fidelity", Core, "I4", inputFidelity, nil, false},
	{"overdue-dispatch-is-fenced", Core, "I5", overdueDispatchIsFenced, nil, false},
	{"forgotten-is-not-unstarted", Core, "I5", forgottenIsNotUnstarted, nil, false},
	{"only-evidence-settles", Core, "I6", onlyEvidenceSettles, nil, false},
	{"late-evidence", Core, "I7", lateEvidence, nil, false},
	{"revocation-is-immediate", Core, "I10 R4", revocationIsImmediate, nil, false},
	{"one-decision", Core, "R1", oneDecision, nil, false},
	{"unknown-never-helps", Core, "R1 R2", unknownNeverHelps, nil, false},
	{"publish-needs-a-current-decision", Core, "R3", publishNeedsACurrentDecision, nil, false},
	{"cases-accumulate", Core, "R5", casesAccumulate, nil, false},
	{"no-self-promotion", Core, "", noSelfPromotion, nil, false},
	{"secrets-follow-grants", Core, "", secretsFollowGrants, nil, false},
	{"database-crash", Core, "S1", databaseCrash, database, true},

	{"paired-gate", Paired, "R1 R2", pairedGate, nil, false},
	{"error-budget", Paired, "R3", errorBudget, nil, false},
	{"hidden-cases-stay-hidden", Paired, "R6", hiddenCasesStayHidden, nil, false},
	{"scores-and-ceilings", Paired, "R2", scoresAndCeilings, nil, false},
	{"separate-roles", Paired, "R3", separateRoles, nil, false},
	{"outside-evaluator", Paired, "R1 R2", outsideEvaluator, nil, false},
	{"breaking-change", Paired, "", breakingChange, nil, false},
	{"evaluation-survives-a-crash", Paired, "I2 R1", evaluationSurvivesACrash, gateway, false},

	{"composite-tree", Composition, "I8 I11", compositeTree, nil, false},
	{"composite-child-fails", Composition, "I11 R4", compositeChildFails, nil, false},
	{"composite-cancellation", Composition, "I7 I11", compositeCancellation, nil, false},
	{"composite-child-unknown", Composition, "I8 I11", compositeChildUnknown, nil, false},
	{"composite-evidence", Composition, "I11 R2", compositeEvidence, nil, false},
	{"composite-one-slot", Composition, "I11", compositeOneSlot, nil, false},
	{"composite-limits", Composition, "I11", compositeLimits, nil, false},
	{"composite-gateway-crash", Composition, "I2 I11", compositeGatewayCrash, gateway, false},

	{"repair-lineage", Development, "R4 R5", repairLineage, nil, false},
	{"workers-only-report", Development, "R6", workersOnlyReport, nil, false},
	{"fenced-leases", Development, "I8", fencedLeases, nil, false},
	{"reports-are-checked", Development, "", reportsAreChecked, nil, false},
	{"development-budgets", Development, "I8", developmentBudgets, nil, false},
	{"development-cancellation", Development, "I7", developmentCancellation, nil, false},
	{"development-survives-a-crash", Development, "I2 S1", developmentSurvivesACrash, gateway, false},

	{"safety-signal", Learning, "I10 R3 R4", safetySignal, nil, false},
	{"scheduled-review", Learning, "R4 R6", scheduledReview, nil, false},
	{"review-needs-evidence", Learning, "R2 R6", reviewNeedsEvidence, nil, false},
	{"review-survives-a-crash", Learning, "I2", reviewSurvivesACrash, gateway, false},

	{"mcp-follows-the-key", MCP, "", mcpFollowsTheKey, nil, false},
	{"mcp-calls-once", MCP, "I2 I3 I4", mcpCallsOnce, nil, false},
	{"search-follows-releases", MCP, "I10", searchFollowsReleases, nil, false},

	{"python-main-job", Python, "", pythonMainJob, nil, false},
	{"python-confinement", Python, "E1 E2 E3", pythonConfinement, nil, false},
	{"python-executor-crash", Python, "E5", pythonExecutorCrash, realExecutor, false},
}
