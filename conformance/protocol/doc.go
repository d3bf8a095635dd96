// Package protocol checks the protocol of a call exhaustively. It has only tests.
//
// They explore every interleaving, within bounds, of gateways, a store, a network and an executor
// that handle one call ID. No interleaving may start the call twice, say that it never started if
// it does, or change its final outcome. The tests then remove each safeguard in turn, and require
// a counterexample. "go test -v" prints the shortest one for each.
//
// These are real: every transition of a call's record (package invocation), every decision of the
// journal (package rules), its endings for calls that never ran, and the signing and verifying of
// evidence. These are modelled: the code that does I/O around them, in gateway_test.go and
// executor_test.go. Where it is simpler, the model allows more than that code does.
//
// Two of the journal's rules, MayEnd and Acknowledge, run here but are not removed in turn. The
// journal's own tests cover them.
//
// These are left out: composites, a restore of the store, damaged records, erasure, and progress.
package protocol
