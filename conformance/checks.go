package conformance

// check is one rule of docs/spec.md.
type check struct {
	name  string
	level Level
	// guarantees are the labels of what it checks.
	guarantees string
	run        func(*checker)
	// disrupts, if set, is the part that it kills. Such checks run one at a time.
	disrupts func(Target) Hooks
	flags    flags
}

type flags int

const (
	// optional lets a run pass although the check was skipped.
	optional flags = 1 << iota
	// alone is for a check that could make others fail if they ran beside it.
	alone
)

func (c check) runsAlone() bool { return c.disrupts != nil || c.flags&alone != 0 }

func gateway(t Target) Hooks      { return t.Gateway }
func realExecutor(t Target) Hooks { return t.RealExecutor }
func database(t Target) Hooks     { return t.Database }

var checks = []check{
	// The acceptance matrix.
	{"cross-tenant-denial", Core, "", crossTenantDenial, nil, 0},
	{"duplicate-prevention", Core, "I2 I3", duplicatePrevention, nil, 0},
	{"changed-input-conflict", Core, "I3", changedInputConflict, nil, 0},
	{"wrong-artifact-rejection", Core, "I6", wrongArtifactRejection, nil, 0},
	{"wrong-environment-rejection", Core, "I6", wrongEnvironmentRejection, nil, 0},
	{"executor-failure", Core, "I2 I5", executorFailure, nil, 0},
	{"gateway-crash-after-dispatch", Core, "I1 I2", gatewayCrashAfterDispatch, gateway, 0},
	{"cancellation-races", Core, "I5 I7", cancellationRaces, nil, 0},
	{"unavailable-accounting", Core, "I8 R2", unavailableAccounting, nil, 0},
	{"replay-after-restart", Core, "I3 S1", replayAfterRestart, gateway, 0},
	{"rollback-to-exact-artifact", Core, "R4 I10", rollbackToExactArtifact, nil, 0},

	{"separate-capabilities", Core, "", separateCapabilities, nil, 0},
	{"reservation-before-dispatch", Core, "I1", reservationBeforeDispatch, nil, 0},
	{"replay-before-refusal", Core, "I3", replayBeforeRefusal, nil, 0},
	{"hang-up-cancels-nothing", Core, "I3", hangUpCancelsNothing, nil, 0},
	{"refusal-uses-no-id", Core, "I3 I9", refusalUsesNoID, nil, 0},
	{"input-fidelity", Core, "I4", inputFidelity, nil, 0},
	{"overdue-dispatch-is-fenced", Core, "I5", overdueDispatchIsFenced, nil, 0},
	{"forgotten-is-not-unstarted", Core, "I5", forgottenIsNotUnstarted, nil, 0},
	{"only-evidence-settles", Core, "I6", onlyEvidenceSettles, nil, 0},
	{"contradictions-settle-nothing", Core, "I6", contradictionsSettleNothing, nil, 0},
	{"late-evidence", Core, "I7", lateEvidence, nil, 0},
	{"revocation-is-immediate", Core, "I10 R4", revocationIsImmediate, nil, 0},
	{"one-decision", Core, "R1", oneDecision, nil, 0},
	{"unknown-never-helps", Core, "R1 R2", unknownNeverHelps, nil, 0},
	{"machine-failure-rejects-nothing", Core, "R1 R2", machineFailureRejectsNothing, nil, 0},
	{"evaluations-are-marked-graded", Core, "R2", evaluationsAreMarkedGraded, nil, 0},
	{"publish-needs-a-current-decision", Core, "R3", publishNeedsACurrentDecision, nil, 0},
	{"cases-accumulate", Core, "R5", casesAccumulate, nil, 0},
	{"no-self-promotion", Core, "", noSelfPromotion, nil, 0},
	{"secrets-follow-grants", Core, "", secretsFollowGrants, nil, 0},
	{"authority-before-body", Core, "", authorityBeforeBody, nil, 0},
	{"size-before-content", Core, "I3", sizeBeforeContent, nil, 0},
	{"keyless-requests-are-limited", Core, "", keylessRequestsAreLimited, nil, alone},
	{"stray-entry-stops-nothing", Core, "", strayEntryStopsNothing, nil, alone},
	{"revision-inherits", Core, "", revisionInherits, nil, 0},
	{"inheriting-grants-nothing", Core, "", inheritingGrantsNothing, nil, 0},
	{"database-crash", Core, "S1", databaseCrash, database, optional},

	{"paired-gate", Paired, "R1 R2", pairedGate, nil, 0},
	{"error-budget", Paired, "R3", errorBudget, nil, 0},
	{"hidden-cases-stay-hidden", Paired, "R6", hiddenCasesStayHidden, nil, 0},
	{"hidden-evaluations-are-capped", Paired, "R6", hiddenEvaluationsAreCapped, nil, 0},
	{"hidden-verdicts-come-in-steps", Paired, "R6", hiddenVerdictsComeInSteps, nil, 0},
	{"baseline-after-revocation", Paired, "R2", baselineAfterRevocation, nil, 0},
	{"machine-failure-wins-nothing", Paired, "R2", machineFailureWinsNothing, nil, 0},
	{"scores-and-ceilings", Paired, "R2", scoresAndCeilings, nil, 0},
	{"separate-roles", Paired, "R3", separateRoles, nil, 0},
	{"outside-evaluator", Paired, "R1 R2", outsideEvaluator, nil, 0},
	{"breaking-change", Paired, "", breakingChange, nil, 0},
	{"evaluation-survives-a-crash", Paired, "I2 R1", evaluationSurvivesACrash, gateway, 0},

	{"composite-tree", Composition, "I8 I11", compositeTree, nil, 0},
	{"composite-child-fails", Composition, "I11 R4", compositeChildFails, nil, 0},
	{"composite-cancellation", Composition, "I7 I11", compositeCancellation, nil, 0},
	{"composite-child-unknown", Composition, "I8 I11", compositeChildUnknown, nil, 0},
	{"composite-evidence", Composition, "I11 R2", compositeEvidence, nil, 0},
	{"composite-one-slot", Composition, "I11", compositeOneSlot, nil, 0},
	{"composite-limits", Composition, "I11", compositeLimits, nil, 0},
	{"revoked-child-is-not-released", Composition, "R4", revokedChildIsNotReleased, nil, 0},
	{"composite-gateway-crash", Composition, "I2 I11", compositeGatewayCrash, gateway, 0},

	{"repair-lineage", Development, "R4 R5", repairLineage, nil, 0},
	{"repair-undoes-nothing", Development, "R3", repairUndoesNothing, nil, 0},
	{"development-inherits", Development, "", developmentInherits, nil, 0},
	{"workers-only-report", Development, "R6", workersOnlyReport, nil, 0},
	{"fenced-leases", Development, "I8", fencedLeases, nil, 0},
	{"reports-are-checked", Development, "", reportsAreChecked, nil, 0},
	{"development-budgets", Development, "I8", developmentBudgets, nil, 0},
	{"development-cancellation", Development, "I7", developmentCancellation, nil, 0},
	{"development-survives-a-crash", Development, "I2 S1", developmentSurvivesACrash, gateway, 0},

	{"safety-signal", Learning, "I10 R3 R4", safetySignal, nil, 0},
	{"scheduled-review", Learning, "R4 R6", scheduledReview, nil, 0},
	{"review-needs-evidence", Learning, "R2 R6", reviewNeedsEvidence, nil, 0},
	{"review-survives-a-crash", Learning, "I2", reviewSurvivesACrash, gateway, 0},

	{"mcp-follows-the-key", MCP, "", mcpFollowsTheKey, nil, 0},
	{"mcp-checks-the-origin", MCP, "", mcpChecksTheOrigin, nil, 0},
	{"mcp-calls-once", MCP, "I2 I3 I4", mcpCallsOnce, nil, 0},
	{"search-follows-releases", MCP, "I10", searchFollowsReleases, nil, 0},

	{"files-go-in-and-out", Files, "S5", filesGoInAndOut, nil, 0},
	{"bad-files-use-no-id", Files, "S5", badFilesUseNoID, nil, 0},
	{"files-need-the-feature", Files, "", filesNeedTheFeature, nil, 0},
	{"a-digest-gives-no-access", Files, "S5", aDigestGivesNoAccess, nil, 0},
	{"files-come-before-receipts", Files, "S5", filesComeBeforeReceipts, nil, 0},
	{"results-name-only-their-own", Files, "S5", resultsNameOnlyTheirOwn, nil, 0},
	{"files-go-with-their-last-holder", Files, "S3 S5", filesGoWithTheirLastHolder, nil, 0},
	{"cases-and-tools-hold-files", Files, "R6 S5", casesAndToolsHoldFiles, nil, 0},
	{"children-pass-files", Files, "S5", childrenPassFiles, nil, 0},
	{"events-follow-a-call", Files, "", eventsFollowACall, nil, 0},
	{"files-survive-a-crash", Files, "I2 S5", filesSurviveACrash, gateway, 0},

	{"cases-are-played-back", Effects, "E6 R5", casesArePlayedBack, nil, 0},
	{"effects-are-part-of-the-answer", Effects, "E6 R2", effectsArePartOfTheAnswer, nil, 0},
	{"children-share-the-exchanges", Effects, "E6", childrenShareTheExchanges, nil, 0},
	{"secrets-are-bound", Effects, "E7", secretsAreBound, nil, 0},
	{"recording-takes-an-administrator", Effects, "", recordingTakesAnAdministrator, nil, 0},
	{"an-unknown-call-lists-its-requests", Effects, "", anUnknownCallListsItsRequests, nil, 0},

	{"inputs-can-be-read", Traffic, "", inputsCanBeRead, nil, 0},
	{"hidden-inputs-stay-hidden", Traffic, "R6", hiddenInputsStayHidden, nil, 0},
	{"replay-holds-up-changes", Traffic, "R7", replayHoldsUpChanges, nil, 0},
	{"replay-keeps-callers-data", Traffic, "R7", replayKeepsCallersData, nil, 0},
	{"network-is-not-replayed", Traffic, "R7", networkIsNotReplayed, nil, 0},
	{"canary-serves-a-share", Traffic, "R8 I10", canaryServesAShare, nil, 0},
	{"failing-canary-stops", Traffic, "R8", failingCanaryStops, nil, 0},
	{"failures-are-grouped", Traffic, "", failuresAreGrouped, nil, 0},
	{"repair-starts-itself", Traffic, "R9", repairStartsItself, nil, 0},

	{"python-main-job", Python, "", pythonMainJob, nil, 0},
	{"python-confinement", Python, "E1 E2 E3", pythonConfinement, nil, 0},
	{"python-settings", Python, "", pythonSettings, nil, 0},
	{"python-playback", Python, "E6 E7", pythonPlayback, nil, 0},
	{"python-executor-crash", Python, "E5", pythonExecutorCrash, realExecutor, 0},
}
