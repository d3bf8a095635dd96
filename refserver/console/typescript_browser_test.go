package console_test

import (
	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/refserver/qilbeetest"
)

const bookingSource = `interface Guest { name: string; site?: URL }

/** @param reference As on the confirmation. */
export default function book(
  reference: string | number, serial: bigint, at: Date, guests: Guest[], pass: Uint8Array, bed: "one" | "two" = "one",
) {
  return [typeof reference, reference, serial, at.toISOString(), guests[0]?.site?.host, pass.length, bed].join(" ");
}
`

// movingToTypeScript needs an executor that has Node.js.
func movingToTypeScript(s *site) {
	ctx := s.Context()
	qilbeetest.Ship(
		s,
		s.Client,
		"book",
		"def book(**given): return 1",
		`{"succeeds": true, "input": {"reference": 1, "serial": 1, `+
			`"at": "2026-01-31T09:30:00Z", "guests": [], "pass": "x"}}`,
	)
	push := contracts.PushRequest{Source: bookingSource, File: "book.ts"}
	must(
		s.Client.Decide(
			ctx,
			must(s.Client.Evaluate(ctx, "e", contracts.EvaluationRequest{Tool: "book", Push: &push})),
			nil,
		),
	)
	s.open(s.at("/decisions/e"), "New reach\nAnother language", "It is written in TypeScript, and no longer in Python")
	s.screenshot("review-language")
	s.toggle("Publish although it breaks callers")
	s.click("Publish", "book is at release 2")

	s.click("Call", "As on the confirmation.")
	s.fill("input/reference", "AB-17")
	s.fill("input/serial", "9007199254740993")
	s.fill("input/at", "2026-01-31T09:30")
	s.edit("add input/guests")
	s.fill("input/guests/0/site", "https://example.com/ada")
	s.chooseFile("file:input/pass", "pass.bin", []byte("four"))
	s.fill("input/bed", `"two"`)
	s.screenshot("call-typescript")
	id := s.value("id")
	s.click("Call release 2", id)
	s.settle(id, "string AB-17 9007199254740993 2026-01-31T09:30:00.000Z example.com 4 two")

	wish := wishFor("book", "Say ab.")
	wish.Cases[0] = contracts.Case{Input: []byte(`{}`), Expected: []byte(`"a\u200bb"`)}
	claimWish(s, "wish", wish).attempt("export default function book(...given: unknown[]) { return 'ab' }")
	s.open(s.at("/developments/wish?attempt=1"))
	s.waitFor("Differs at")
	s.find(`//*[@id="attempt"]//span[@class="keyword"][.="function"]`)
	s.screenshot("attempt-typescript")
}
