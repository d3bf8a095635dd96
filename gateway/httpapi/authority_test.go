package httpapi_test

import (
	"bytes"
	"context"
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"maps"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/gateway/client"
	"github.com/qilbee-tools/platform/refserver"
	"github.com/qilbee-tools/platform/refserver/qilbeetest"
	"github.com/qilbee-tools/platform/storage"
	"github.com/qilbee-tools/platform/storage/sqlite"
)

// operations says which capabilities admit each operation of the document, and
// gives a body with which it would go through. A new route fails the walk until it is here.
var operations = map[string]struct{ can, body string }{
	"call":            {"invoke", `{"tool": "thing", "input": {}}`},
	"get-receipt":     {"read resolve audit", ``}, // and invoke, for one's own
	"follow-call":     {"read resolve audit", ``},
	"upload-file":     {"invoke develop evaluate policy_admin", `private`},
	"download-file":   {"", ``},
	"cancel-call":     {"resolve", ``},
	"resolve-call":    {"resolve", `{"reason": "x"}`},
	"erase":           {"tenant_admin", `{"scope": "default", "invocation": "thing"}`},
	"get-erasure":     {"tenant_admin", ``},
	"set-retention":   {"tenant_admin", `{"keep_ms": 60000}`},
	"set-limits":      {"tenant_admin", `{}`},
	"get-limits":      {"tenant_admin", ``},
	"get-retention":   {"tenant_admin", ``},
	"list-open-calls": {"read resolve audit", ``},
	"list-usage":      {"read audit", ``},
	"list-tools":      {"read", ``},
	"get-tool":        {"read", ``},
	"push":            {"develop", `{"source": "def run(): return 3"}`},
	"list-artifacts":  {"read", ``},
	"get-artifact":    {"read", ``},
	"inspect":         {"develop", `{"source": "def run(): return 3"}`},
	"get-options":     {"read", ``},
	"archive":         {"publish", ``},
	"unarchive":       {"publish", ``},
	"list-scopes":     {"", ``},
	"list-releases":   {"read", ``},
	"get-release":     {"read", ``},
	"publish":         {"publish", `{"decision": "thing"}`},
	"rollback":        {"publish", `{}`},
	"revoke":          {"publish", `{"artifact": "{artifact}", "reason": "x"}`},
	"signal":          {"safety", `{"reason": "x"}`},
	"list-reviews":    {"read audit", ``},
	"evaluate":        {"evaluate", `{"tool": "thing"}`},
	"dry-run": {
		"develop",
		`{"tool": "its_own", "push": {"source": "def run(): return 3"}, "cases": [{"input": {}, "succeeds": true}]}`,
	},
	"get-evaluation":      {"read evaluate audit", ``},
	"list-evaluations":    {"read evaluate audit", ``},
	"cancel-evaluation":   {"evaluate", ``},
	"list-waiting":        {"read evaluate publish audit", ``},
	"list-tool-waiting":   {"read evaluate publish audit", ``},
	"decline":             {"publish", `{"reason": "x"}`},
	"list-broken-tools":   {"read", ``},
	"get-broken":          {"read", ``},
	"list-cases":          {"read evaluate audit", ``},
	"replay":              {"evaluate publish", ``},
	"get-replay":          {"read evaluate publish audit", ``},
	"get-input":           {"read resolve audit", ``},
	"add-case":            {"publish", `{"from": "thing"}`},
	"get-failures":        {"read resolve audit", ``},
	"get-failure-group":   {"read resolve audit", ``},
	"list-failure-groups": {"read resolve audit", ``},
	"list-canaries":       {"read publish audit", ``},
	"get-canaries":        {"read publish audit", ``},
	"start-canary":        {"publish", `{"decision": "thing", "percent": 10}`},
	"promote-canary":      {"publish", `{}`},
	"stop-canary":         {"publish", ``},
	"get-monthly-usage":   {"read audit tenant_admin", ``},
	"list-monthly-usage":  {"tenant_admin", ``},
	"export-decision":     {"audit", ``},
	"call-for-comparison": {"evaluate", `{"artifact": "{artifact}", "input": {}}`},
	"report-comparison":   {"evaluate", `{"comparison": "{artifact}", "tasks": []}`},
	"set-policy":          {"policy_admin", `{"rule": "suite.v1"}`},
	"set-scope-policy":    {"policy_admin", `{"rule": "suite.v1"}`},
	"get-policy":          {"read policy_admin audit", ``},
	"get-scope-policy":    {"read policy_admin audit", ``},
	"renew-budget":        {"policy_admin", ``},
	"create-suite":        {"policy_admin", `{"cases": [{"input": {}, "succeeds": true}]}`},
	"list-suites":         {"policy_admin audit", ``},
	"get-suite":           {"audit", ``},
	"get-tool-cases":      {"read", ``},
	"grant":               {"policy_admin", `{"secrets": ["TOKEN"]}`},
	"set-secret":          {"tenant_admin", `{"value": "private"}`},
	"remove-secret":       {"tenant_admin", ``},
	"list-secrets":        {"tenant_admin policy_admin", ``},
	"develop": {
		"develop",
		`{"tool": "thing", "objective": "x", "cases": [{"input": {}, "succeeds": true}]}`,
	},
	"get-development":       {"read develop report", ``},
	"list-developments":     {"read develop report", ``},
	"get-brief":             {"read report", ``},
	"get-attempt":           {"read report", ``},
	"cancel-development":    {"resolve", ``}, // and develop, for one's own
	"resolve-development":   {"resolve", `{"reason": "x"}`},
	"claim-development":     {"report", `{"scope": "default", "lease_ms": 600000}`}, // a lease that lapsed would write
	"renew-lease":           {"report", `{"fence": 1}`},
	"report-development":    {"report", `{"kind": "progress", "fence": 1, "revision": 1}`},
	"get-runtime-status":    {"read audit", ``},
	"list-learning-jobs":    {"audit", ``},
	"get-learning-report":   {"audit", ``},
	"list-learning-reviews": {"audit", ``},
	"submit-journal":        {"observe", `{"journal": {}}`},
	"get-procedure":         {"read", ``},
	"search":                {"read", ``},
	"list-calls":            {"read resolve audit", ``},
	"get-activity":          {"read audit", ``},
	"create-key":            {"tenant_admin", `{"subject": "x", "scopes": ["*"], "capabilities": ["read"]}`},
	"revoke-key":            {"tenant_admin", ``},
	"rotate-key":            {"tenant_admin", `{"id": "next", "overlap_ms": 0}`},
	"list-keys":             {"tenant_admin", ``},
	"create-tenant":         {"tenant_admin", ``},
	"suspend-tenant":        {"tenant_admin", ``},
	"isolate-tenant":        {"tenant_admin", `{"isolation": ""}`},
	"resume-tenant":         {"tenant_admin", ``},
	"delete-tenant":         {"tenant_admin", ``},
	"get-tenant-deletion":   {"tenant_admin", ``},
	"list-tenants":          {"tenant_admin", ``},
	"list-audit":            {"audit", ``},
	"create-profile":        {"executor_admin", `{"spec": {"runtime": {"digest": "{artifact}"}}}`},
	"list-profiles":         {"read develop executor_admin", ``},
	"start-move":            {"executor_admin", `{}`},
	"get-move":              {"executor_admin", ``},
	"list-move-outcomes":    {"executor_admin", ``},
	"register-executor":     {"executor_admin", `{"url": "", "credential": "x", "public_key": "x"}`},
	"set-executor-state":    {"executor_admin", `{"state": "draining"}`},
	"join-executor":         {"", `{}`}, // which no key may
	"list-executors":        {"executor_admin", ``},
	"get-caller":            {"", ``},
}

var housekeeping = regexp.MustCompile(
	`^(collection$|executor_mark$|call_index|notification$|(broken|proposal|feed|usage|meter|subscription)_)`,
)

// watchedStore notes each write that is not a refusal being audited, or housekeeping.
type watchedStore struct {
	storage.Store
	mu     sync.Mutex
	writes []storage.Key
}

func (s *watchedStore) Commit(ctx context.Context, change storage.Change) error {
	s.mu.Lock()
	for _, record := range change.Writes {
		if !bytes.Contains(record.Value, []byte(`"refused":`)) && !housekeeping.MatchString(record.Kind) {
			s.writes = append(s.writes, record.Key)
		}
	}
	s.mu.Unlock()
	return s.Store.Commit(ctx, change)
}

func (s *watchedStore) take() (writes []storage.Key) {
	s.mu.Lock()
	defer s.mu.Unlock()
	writes, s.writes = s.writes, nil
	return writes
}

func TestEveryRouteTurnsAwayEveryWrongKey(t *testing.T) {
	t.Parallel()
	db := must(sqlite.Open(t.Context(), t.TempDir()+"/q.db"))
	t.Cleanup(func() { db.Close() })
	store := &watchedStore{Store: db}
	s := qilbeetest.Start(t, qilbeetest.Options{Config: refserver.Config{Store: store}})
	key := func(id, subject, scope string, can ...contracts.Capability) string {
		return must(s.Client.CreateKey(
			t.Context(), id, contracts.Grant{Subject: subject, Scopes: []string{scope}, Capabilities: can},
		)).Token
	}

	// One of everything, each called "thing", and each holding the word "private".
	const cases = `{"input": {}, "expected": "private"}`
	qilbeetest.Ship(t, s.Client, "thing", "def run(): return 'private' # 1", cases)
	artifact := qilbeetest.Ship(t, s.Client, "thing", "def run(): return 'private' # 2", cases).Artifact
	candidate := contracts.EvaluationRequest{
		Tool: "thing",
		Push: &contracts.PushRequest{Source: "def run(): return 'private' # 3"},
	}
	must(s.Client.Decide(t.Context(), must(s.Client.Evaluate(t.Context(), "thing", candidate)), nil))
	must(
		s.Connect(t, key("thing", "private", "*", contracts.CanInvoke), "").Call(
			t.Context(), "thing", contracts.CallRequest{Tool: "thing", Input: []byte(`{}`)},
		),
	)
	must(s.Client.Develop(t.Context(), "thing", contracts.DevelopmentRequest{Tool: "thing", Objective: "private"}))
	holdout := must(
		s.Client.CreateHoldout(t.Context(), []contracts.Case{{Input: []byte(`{}`), Expected: []byte(`"private"`)}}),
	).Digest
	qilbeetest.Ship(t, s.Client, "spare", "def run(n): return n", `{"input": {"n": 1}, "expected": 1}`)
	must(s.Client.Call(t.Context(), "spare", contracts.CallRequest{Tool: "spare", Input: []byte(`{"n": 2}`)}))
	must(s.Client.Erase(
		t.Context(), "operator", "thing", contracts.ErasureRequest{Scope: "default", Invocation: "spare"},
	))
	must(s.Client.Erasure(t.Context(), "operator", "thing", time.Minute))
	file := must(s.Client.Upload(t.Context(), "thing", strings.NewReader("private"))).Digest
	fill := strings.NewReplacer(
		"files/{digest}", "files/"+string(file),
		"{tenant}", "operator", "{call}", "thing", "{report}", "thing", "{digest}", string(holdout), "{scope}",
		"default", "{tool}", "thing", "{id}", "thing", "{name}", "thing", "{number}", "1", "{artifact}",
		string(artifact),
	)

	only := map[contracts.Capability]string{}
	for _, capability := range contracts.Capabilities() {
		only[capability] = key(client.NewID(), "intruder", "*", capability)
	}
	elsewhere := key("elsewhere", "intruder", "elsewhere", contracts.Capabilities()...)
	stranger := must(s.Client.CreateTenant(t.Context(), "stranger")).Token
	store.take()

	var document struct {
		Paths map[string]map[string]struct{ OperationID string }
	}
	must(0, json.Unmarshal(send(s, "", "GET /openapi.json", "").body, &document))
	walked := 0
	for path, methods := range document.Paths {
		// In order, so that the stranger asks for the file before it has uploaded its own.
		for _, method := range slices.Sorted(maps.Keys(methods)) {
			id, request := methods[method].OperationID, strings.ToUpper(method)+" "+fill.Replace(path)
			if id == "get-learning-report" || id == "submit-journal" {
				request += "?job=thing"
			}
			rule, known := operations[id]
			if walked++; !known {
				t.Fatalf("%s is missing from this test", id)
			}
			try := func(who, token string, statuses ...int) {
				got := send(s, token, request, fill.Replace(rule.body))
				changed := slices.DeleteFunc(
					store.take(),
					func(k storage.Key) bool {
						isShared := k.Kind == "token" || strings.HasPrefix(k.Kind, "blob")
						return token == stranger && (k.Tenant == "stranger" || isShared)
					},
				)
				if !slices.Contains(statuses, got.status) || len(changed) > 0 ||
					regexp.MustCompile(`private|"operator"|`+artifact.Hex()).Match(got.body) {
					t.Errorf("%s with %s: %d %.200s, and wrote %v", request, who, got.status, got.body, changed)
				}
			}
			try("no key", "", 401)
			try("a made-up key", "qb_nothing", 401)
			if id == "join-executor" {
				try("the operator's key", only[contracts.CanExecutorAdmin], 401)
				continue
			}
			if id == "get-caller" {
				continue
			}
			if id == "list-scopes" { // which any key may ask, and which names only what it reaches
				got := send(s, elsewhere, request, "")
				if got.status != 200 || bytes.Contains(got.body, []byte("default")) {
					t.Errorf("%s: %d %s", request, got.status, got.body)
				}
				continue
			}
			for capability, token := range only {
				if id == "download-file" { // to which only a holder admits a key
					try("only "+string(capability), token, 404)
					continue
				}
				if !slices.Contains(strings.Fields(rule.can), string(capability)) {
					try("only "+string(capability), token, 403)
					// It is refused before its body is decoded. A call's body says whether develop will do.
					if got := send(s, token, request, "{"); got.status != 403 &&
						(id != "call" || capability != contracts.CanDevelop) {
						t.Errorf(
							"%s with only %s and a broken body: %d %.200s", request, capability, got.status, got.body,
						)
					}
				}
			}
			// Every tenant shares the profiles, and a month's usage has only the scopes that its key reaches.
			if id != "list-profiles" && id != "get-monthly-usage" {
				try("another scope's key", elsewhere, 403)
			}
			// The stranger may list and create in its own tenant, where nothing is called "thing".
			switch {
			case slices.Contains([]string{"push", "inspect", "dry-run", "create-key", "set-policy", "set-scope-policy", "get-scope-policy", "create-suite", "grant", "set-secret", "claim-development", "get-runtime-status", "search", "get-activity", "upload-file"}, id):
				request = strings.Replace(request, "thing", "its_own", 1)
				try("another tenant's key", stranger, 200)
			case id == "develop":
				request = strings.Replace(request, "thing", "its_own", 1)
				try("another tenant's key", stranger, 202)
			case strings.HasPrefix(id, "list-"):
				try("another tenant's key", stranger, 200, 403, 404)
			default:
				try("another tenant's key", stranger, 403, 404)
			}
		}
	}
	if walked != len(operations) {
		t.Errorf("the document has %d operations, and this test %d", walked, len(operations))
	}
}
