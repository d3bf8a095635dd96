package upgrade_test

import (
	"context"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/jmoiron/sqlx"

	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/qilbee/integrity"
	"github.com/qilbee-tools/platform/storage"
)

// edits each change the first record of a kind that has a pattern, and name the fault to be found in that record.
var edits = []struct{ kind, pattern, replacement, fault string }{
	{"tenant", `"acme"`, `"acne"`, "belongs under"},
	{"key", `"revoked_at"`, `"revoked_bt"`, "unknown field"},
	{"key", `"replaced_by":"new"`, `"replaced_by":"newer"`, "is missing"},
	{"key", `"tenant":"acme"`, `"tenant":"operator"`, "belongs in tenant"},
	{"token", `"key":"`, `"key":"x`, "is missing"},
	{"audit", `"at":"2`, `"at":"3`, "its time"},
	{"secret", `API_KEY`, `API_KEZ`, "belongs under"},
	{"executor", `"active"`, `"activf"`, "not a state"},
	{"restore", `"noticed_at":"[^"]+",`, ``, "when it was noticed"},
	{"profile", `"wall_ms":`, `"wall_ms":1`, "digest"},
	{"profile_spec", `"wall_ms":`, `"wall_ms":1`, "digest"},
	{"profile_alias", `^"`, `"x`, "is missing"},

	{"replay", `"outcome":"changed"`, `"outcome":"unchanged"`, "do not give its outcome"},
	{"canary", `"percent":10`, `"percent":90`, "from 1 to 50"},
	{"canary_starts", `^\d+`, `0`, "counts no canary"},
	{"proposal", `\{\}`, `{"x":1}`, "unknown field"},
	{"proposal_backfill", `"done"`, `"gone"`, "unknown field"},
	{"decline", `"state":"declined"`, `"state":"waiting"`, "who declined"},
	{"broken_tool", `"tool":"`, `"tool":"x`, "belongs under"},
	{"broken_scan", `"done":true`, ``, "no due time"},
	{"call_index", `"state":"failed"`, `"state":"succeeded"`, "does not agree"},
	{"failure_group", `"kind":"bug"`, `"kind":"raised"`, "belongs under"},
	{"auto_repair", `"development":"`, `"development":"x`, "is missing"},
	{"auto_repair_budget", `"latest":"`, `"latest":"x`, "is missing"},
	{"notification", `"type":"`, `"type":"x`, "not a type"},
	{"webhook_delivery", `"type":"`, `"type":"x`, "not a type"},
	{"tool_embedding", `"model":"mock"`, `"model":"other"`, "belongs under"},
	{"embedding_job", `"cursor":"0`, `"cursor":"9`, "past the newest listing"},
	{"quota", `"limit":`, `"limit":-`, "is negative"},
	{"quota_change", `^"`, `"x`, "does not decode"},
	{"tenant_deletion", `"tenant":"withdrawn"`, `"tenant":"other"`, "belongs under"},
	{"subscription_entry", `"first":"2`, `"first":"3`, "end before they start"},
	{"subscription_counter", `\{\}`, `{"x":1}`, "unknown field"},
	{"subscription_cursor", `"after":"0`, `"after":"9`, "is ahead"},
	{"meter_total", `"succeeded":`, `"succeeded":9999`, "more outcomes"},
	{"notified_call", `^"2`, `"x`, "does not decode"},

	{"artifact", `a / b`, `a % b`, "digest"},
	{"artifact_content", `:.{4}`, `:0000`, "is missing"},
	{"procedure", `look-first`, `reckless`, "is missing"},
	{"tool", `"number":3`, `"number":2`, "goes on past"},
	{"tool", `"published":2`, `"published":7`, "is missing"},
	{"invocation", `"expected_artifact":"sha256:.{4}`, `"expected_artifact":"sha256:0000`, "than its request names"},
	{"evaluation", `^(\{"id":"unreported".*"environment":")`, `${1}x`, "digest"},
	{"tool", `"released_by":"`, `"released_by":"x`, "not the one in the history"},
	{"tool", `"suite":"sha256:.{4}`, `"suite":"sha256:0000`, "is missing"},
	{"release", `"decision":"second"`, `"decision":"rejected"`, "not an accepted one"},
	{"release", `"decision":"second"`, `"decision":"first"`, "another artifact"},
	{"release", `"restores":1`, `"restores":2`, "not a return"},
	{"release", `"restores":1,`, ``, "against another release"},
	{"listing", `"release":3`, `"release":2`, "current release"},
	{"listing_edition", `$`, `0`, "newest listing"},
	{"scope_policy", `suite.v1`, `paired.v1`, "its policy"},

	{"evaluation", `"verdict":"rejected"`, `"verdict":"accepted"`, "gives the verdict rejected"},
	{"evaluation", `"mean_gain":1`, `"mean_gain":0.5`, "other grades or figures"},
	{"evaluation", `"harness":"`, `"harness":"x`, "its binding"},
	{"evaluation", `"decision":null,"hidden":.*`, `"decision":null}`, "too malformed"},
	{"trials", `"passed"`, `"failed"`, "digest"},
	{"hidden_trials", `"passed"`, `"failed"`, "digest"},
	{"comparison_report", `"score":1`, `"score":0`, "digest"},
	{"comparison_call", `trial`, `trail`, "belongs under"},
	{"dry_run", `"until":"2`, `"until":"1`, "ends before it starts"},
	{"binding", `"first"`, `"second"`, "another binding"},
	{"evaluation_place", `"evaluation":"`, `"evaluation":"x`, "is missing"},
	{"evaluation_request", `"answer":"`, `"answer":"x`, "is missing"},
	{"rollback_request", `"number":3`, `"number":1`, "not the one in the history"},
	{"signal_request", `"artifact_digest":"sha256:.{4}`, `"artifact_digest":"sha256:0000`, "not revoked"},
	{"error_budget", `^`, `-`, "no attempt"},
	{"policy_spec", `"alpha":0.5`, `"alpha":0.4`, "digest"},
	{"suite", `"expected":2`, `"expected":3`, "digest"},
	{"hidden_suite", `0.25`, `0.26`, "digest"},
	{"holdout", `:.{4}([0-9a-f]{60})`, `:0000$1`, "belongs under"},
	{"tool_review", `"release":1`, `"release":2`, "another artifact"},

	{"profile_succession", `"hash_seed":2`, `"hash_seed":3`, "digest"},
	{"artifact_counterpart", `:.{4}`, `:0000`, "belongs under"},
	{"released_tool", `"tool":"`, `"tool":"x`, "belongs under"},
	{"release", `"moved_from":1,`, ``, "whether it was moved"},
	{"move", `"finished_at":"[^"]+",`, ``, "no due time"},
	{"move_outcome", `"tool":"`, `"tool":"x`, "belongs under"},
	{"move_trial", `move-`, `mauve-`, "is missing"},
	{"move_approval", `move-`, `mauve-`, "is missing"},

	{"invocation", `"state":"failed"`, `"state":"succeeded"`, "does not give the state"},
	{"invocation", `"state":"pending_or_unknown"`, `"state":"not_started"`, "does not give the state"},
	{"invocation", `"wall_ms":`, `"wall_ms":-1`, "not signed"},
	{"invocation", `"epoch":"([^"]+)","reserved_at"`, `"epoch":"x","reserved_at"`, "names another operation"},
	{"invocation", `"public_key":".{4}(.*"pending_or_unknown")`, `"public_key":"0000$1`, "not the one pinned"},
	{"invocation", `"release":1(.*"operator/default/settled")`, `"release":2$1`, "another artifact"},
	{"input", `7\.0`, `7`, "digest"},
	{"input", `^null$`, `{"a":9,"b":3}`, "was erased"},
	{"conditions", `2027-01-15`, `2027-01-16`, "digest"},
	{"result", `3\.5`, `3.6`, "digest"},
	{"result", `dividing`, `diverting`, "digest"},
	{"usage_entry", `"state":"failed"`, `"state":"succeeded"`, "does not agree"},
	{"feed_late_entry", `"state":"failed"`, `"state":"succeeded"`, "does not agree"},
	{"feed_cursor", `^"2`, `"3`, "ahead of the feed"},
	{"usage_total", `"caller":"`, `"caller":"x`, "belongs under"},

	{"file", `"size":`, `"size":1`, "missing or damaged"},
	{"file", `"blob":"`, `"blob":"0`, "is missing"},
	{"file_hold", `"by":"`, `"by":"x`, "not listed under"},
	{"file_release", `^\{\}$`, `{"prefix":"call/"}`, "no due time"},

	{"erasure", `,"ended_at":"[^"]+"`, ``, "no due time"},
	{"retention", `"keep_ms":`, `"keep_ms":-`, "retention is from"},
	{"suite", `"erased":true`, `"erased":true,"id":"x"`, "not what an erasure left"},
	{"evaluation", `("tenant":"acme".*)"accepted"`, `$1"rejected"`, "gives the verdict accepted"},

	{"development", `"state":"passed"`, `"state":"failed"`, "did not pass"},
	{"development_brief", `a / b`, `a % b`, "digest"},
	{"development_brief", `division by zero`, `division by one`, "digest"},
	{"development_test", `"attempt":1`, `"attempt":2`, "belongs under"},
	{"development_queue", `"repair"`, `"waiting"`, "belongs under"},
	{"development_claim", `"fence":`, `"fence":9`, "ahead of"},

	{"learning_registration", `"scope":"`, `"scope":"x`, "belongs in tenant"},
	{"learning_identity", `"scope":"`, `"scope":"x`, "is missing"},
	{"learning_desk", `"retained":`, `"retained":9`, "is missing"},
	{"learning_slot", `1`, `2`, "belongs under"},
	{"learning_job", `"status":"improved"`, `"status":"not_improved"`, "give the verdict improved"},
	{"learning_job", `"outcomes":\["failure"`, `"outcomes":["success"`, "outcome 1"},
	{"learning_enrollment", `"alpha":0.05`, `"alpha":0.06`, "digest"},
	{"learning_attempt", `"outcome":"failure"`, `"outcome":"success"`, "not its journal's"},
	{"learning_receipt", `"unsafe_actions":1`, `"unsafe_actions":0`, "what its journal shows"},
	{"learning_journal", `"succeeded":false`, `"succeeded":true`, "digest"},
	{"learning_snapshot", `"improved"`, `"not_improved"`, "digest"},
	{"learning_standing", `"standing":"revoked"`, `"standing":"adopted"`, "is missing"},
	{"learning_alarm", `0`, `1`, "pending safety signals"},
}

// losses each delete the first record of a kind whose ID has a pattern, and name the kinds that must then miss it.
var losses = []struct{ kind, pattern, missedBy string }{
	{"key", "^admin$", "tenant token"},
	{"executor", "", "collection invocation"},
	{"collection", "", "executor"},
	{"profile_spec", "", "profile artifact invocation"},
	{"tool", "^square$", "artifact release listing error_budget tool_review_job"},
	{"tool", "^late$", "released_tool move_straggler"},
	{"release", "^divide/0*2$", "release"},
	{"release", "^divide/0*3$", "tool rollback_request"},
	{"release", "^words/", "artifact"},
	{"artifact", "^longest/", "tool release artifact_content evaluation invocation"},
	{"evaluation", "^first$", "release trials hidden_trials binding"},
	{"scope", "^shop$", "artifact"},
	{"suite", "^greet/", "redaction tool"},
	{"redaction", "", "suite"},
	{"suite_salt", "", "hidden_suite"},
	{"invocation", "^settled$", "input result usage_entry"},
	{"feed_watermark", "", "feed_cursor"},
	{"invocation", "^_child", "invocation"},
	{"input", "^settled$", "invocation"},
	{"result", "^trial$", "invocation evaluation"},
	{"file_hold", "^call/stamped/" + digest.Bytes([]byte("a letter")).Hex(), "input"},
	{"file_hold", "^call/stamped/" + digest.Bytes([]byte("a letter, sealed")).Hex(), "result"},
	{"file_hold", "^tool/", "artifact"},
	{"development", "^repair$", "development_brief development_attempt development_request development_report"},
	{"development_attempt", "", "development"},
	{"learning_journal", "", "learning_receipt"},
	{"learning_snapshot", "", "learning_job"},
}

// victim is a copy of the newest fixture, with a way around its protections.
type victim struct {
	*testing.T
	store storage.Walker
	db    *sqlx.DB
}

func newVictim(t *testing.T, b backEnd) victim {
	address := newest().load(t, b)
	v := victim{t, b.store(t, address), must(b.connect(address))}
	t.Cleanup(func() { v.db.Close() })
	on := map[string]string{"postgres": " ON recent_records"}[b.name]
	v.db.MustExec(`DROP TRIGGER keep_records` + on + `; DROP TRIGGER keep_audit` + on)
	return v
}

func (v victim) change(key storage.Key, statement string, args ...any) {
	v.db.MustExec(
		v.db.Rebind(statement+` WHERE kind = ? AND tenant = ? AND scope = ? AND id = ?`),
		append(args, key.Kind, key.Tenant, key.Scope, key.ID)...)
}

func (v victim) first(kind string, matches func(storage.Record) bool) storage.Record {
	v.Helper()
	records := must(onlyKind{v.store, kind}.Walk(v.Context(), storage.Key{}))
	at := slices.IndexFunc(records, matches)
	if at < 0 {
		v.Fatalf("the fixture has no such %s", kind)
	}
	return records[at]
}

// faults checks the records of one kind.
func (v victim) faults(kind string) map[storage.Key]string {
	faults := map[storage.Key]string{}
	_, found := check(v.T, onlyKind{v.store, kind})
	for _, d := range found {
		faults[keyOf(d)] = d.Fault
	}
	return faults
}

func keyOf(d integrity.Damage) storage.Key {
	return storage.Key{Kind: d.Kind, Tenant: d.Tenant, Scope: d.Scope, ID: d.ID}
}

type onlyKind struct {
	storage.Walker
	kind string
}

func (o onlyKind) Walk(ctx context.Context, after storage.Key) ([]storage.Record, error) {
	if last := len(o.kind) - 1; after.Kind == "" {
		after.Kind = o.kind[:last] + string(o.kind[last]-1) + "~" // just before it
	}
	records, err := o.Walker.Walk(ctx, after)
	return slices.DeleteFunc(records, func(r storage.Record) bool { return r.Kind != o.kind }), err
}

func TestAnEditIsNamed(t *testing.T) {
	t.Parallel()
	v := newVictim(t, backEnds[0])
	for _, edit := range edits {
		pattern := regexp.MustCompile(edit.pattern)
		record := v.first(edit.kind, func(r storage.Record) bool { return pattern.Match(r.Value) })
		v.change(record.Key, `UPDATE records SET value = ?`, pattern.ReplaceAll(record.Value, []byte(edit.replacement)))
		if fault := v.faults(edit.kind)[record.Key]; !strings.Contains(fault, edit.fault) {
			t.Errorf("%q: got the fault %q", edit, fault)
		}
		v.change(record.Key, `UPDATE records SET value = ?`, record.Value)
	}
}

func TestALossIsNamed(t *testing.T) {
	t.Parallel()
	v := newVictim(t, backEnds[0])
	for _, loss := range losses {
		lost := v.first(
			loss.kind, func(r storage.Record) bool { return regexp.MustCompile(loss.pattern).MatchString(r.ID) },
		).Key
		moved := lost
		moved.Kind = "lost"
		v.change(lost, `UPDATE records SET kind = ?`, moved.Kind)
		for kind := range strings.FieldsSeq(loss.missedBy) {
			if len(v.faults(kind)) == 0 {
				t.Errorf("no %s misses %v", kind, lost)
			}
		}
		v.change(moved, `UPDATE records SET kind = ?`, lost.Kind)
	}
}

func TestWorkThatNobodyWouldTakeUpIsNamed(t *testing.T) {
	t.Parallel()
	v := newVictim(t, backEnds[0])
	v.db.MustExec(`UPDATE records SET due = NULL, rank = NULL`)
	for _, kind := range []string{"invocation", "collection", "development_queue"} {
		if faults := v.faults(kind); len(faults) != 1 {
			t.Errorf("%s: got %v", kind, faults)
		}
	}
}

func TestOneRunNamesDamageOfEveryKind(t *testing.T) {
	t.Parallel()
	onEachBackEnd(t, func(t *testing.T, b backEnd) {
		v, unnamed := newVictim(t, b), map[storage.Key]bool{}
		for kind := range declaredKinds() {
			record := v.first(kind, func(storage.Record) bool { return true })
			v.change(record.Key, `UPDATE records SET value = ?`, append(record.Value[:len(record.Value)/2], 0xff))
			unnamed[record.Key] = true
		}
		_, found := check(t, v.store)
		for _, d := range found {
			if strings.Contains(d.Fault, "does not decode") {
				delete(unnamed, keyOf(d))
			}
		}
		if len(unnamed) > 0 {
			t.Errorf("the check did not name %v", unnamed)
		}
	})
}
