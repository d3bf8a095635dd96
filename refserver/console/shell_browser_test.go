package console_test

import "github.com/qilbee-tools/platform/executor/sandbox/sandboxtest"

var shellChecks = []check{
	theWatchHearsAViolation, publishingCallingAndRollingBackAHostileTool,
	aPageUpdatesUnderAPersonWhoIsTyping, aPageSaysWhatItHasLost, withoutScriptNothingReloads,
	aFormOutlivesItsSignIn, switchingAndMistypingAScope, findingAnAuditEntry, refusalsAreInPlainWords,
	followingAnAttemptThatRaisesOnImport, freezingAnExecutor,
}

// The silence of the other checks means something only if a violation would have been heard.
func theWatchHearsAViolation(s *site) {
	s.open(s.at("/key"))
	s.open(s.at("/tools"))
	s.back("Your key")
	evaluate[bool](s, `document.body.setAttribute("style", "color: red"), true`)
	sandboxtest.Eventually(s, "the browser reports an inline style", func() bool { return s.watch.take() != "" })
}
