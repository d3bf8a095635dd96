package search_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor/sandbox/sandboxtest"
	"github.com/qilbee-tools/platform/gateway/client"
	"github.com/qilbee-tools/platform/refserver/qilbeetest"
)

const anything = `{"input": {}, "succeeds": true}`

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func want(t *testing.T, c *client.Client, words, tools string) {
	t.Helper()
	var got []string
	for _, hit := range must(c.Search(t.Context(), words, 2)).Hits {
		got = append(got, hit.Tool)
	}
	if strings.Join(got, " ") != tools {
		t.Errorf("%q found %v; want %q", words, got, tools)
	}
}

func TestRanking(t *testing.T) {
	t.Parallel()
	s := qilbeetest.Start(t, qilbeetest.Options{})
	for name, source := range map[string]string{
		"getWeather":   "def run(postal_code=''): 'Forecasts rain for a city.'",
		"convert_unit": "def run(): 'Converting lengths, and the weight of rain in a bucket, between systems of measure.'",
		"between":      "def run(): 'Says whether a café on OpenStreetMap.org is open.'",
	} {
		qilbeetest.Ship(t, s.Client, name, source, anything)
	}
	must(s.Client.Push(t.Context(), "draft", contracts.PushRequest{Source: "def run(): 'Forecasts rain.'"}))
	for words, tools := range map[string]string{
		"forecasting": "getWeather", "weather": "getWeather", "getweather": "getWeather", "postal codes": "getWeather", "UNITS": "convert_unit", "cafe\u0301": "between",
		"raining": "getWeather convert_unit", "the weight of rain": "convert_unit getWeather", "between": "between", "": "between convert_unit", "the of": "", "zebra": "",
		"street maps": "between", "openstreetmap": "between", "convertUnit": "convert_unit", `"(*`: "",
	} {
		want(t, s.Client, words, tools)
	}
	if _, err := s.Client.Search(t.Context(), strings.Repeat("a ", 3000), 1); !errors.Is(err, contracts.LimitExceeded) {
		t.Error(err)
	}
}

func TestEveryServerFollowsEachRelease(t *testing.T) {
	t.Parallel()
	s := qilbeetest.Start(t, qilbeetest.Options{})
	other := qilbeetest.StartWithoutExecutor(t, s.Config).Connect(t, s.Token, "")
	want(t, other, "apples", "")
	first := qilbeetest.Ship(t, s.Client, "count", "def run(): 'Counts apples.'", anything)
	want(t, other, "apples", "count")
	want(t, other.InScope("elsewhere"), "apples", "")

	qilbeetest.Ship(t, s.Client, "count", "def run(): 'Counts pears.'", anything)
	want(t, other, "apples", "")
	want(t, other, "pears", "count")
	must(s.Client.Rollback(t.Context(), "count", "back", contracts.RollbackRequest{}))
	if hit := must(other.Search(t.Context(), "apples", 1)).Hits[0]; hit.Release != 3 ||
		hit.Evidence.Decision != first.Decision ||
		hit.Evidence.Cases != 1 {
		t.Errorf("%+v", hit)
	}
	must(s.Client.Revoke(
		t.Context(), "count", contracts.RevokeRequest{Artifact: string(first.Artifact), Reason: "wrong"},
	))
	want(t, other, "count", "")
}

func TestTheSuccessRateIsOfTheCurrentRelease(t *testing.T) {
	t.Parallel()
	s := qilbeetest.Start(t, qilbeetest.Options{})
	hit := func() contracts.Hit { return must(s.Client.Search(t.Context(), "divide", 1)).Hits[0] }
	qilbeetest.Ship(t, s.Client, "divide", "def run(n=1): return 1 / n", anything)
	for _, n := range []string{"1", "2", "0", "4"} {
		must(
			s.Client.Call(
				t.Context(), "by-"+n, contracts.CallRequest{Tool: "divide", Input: []byte(`{"n": ` + n + `}`)},
			),
		)
	}
	sandboxtest.Eventually(t, "the calls are counted", func() bool { return hit().RecentCalls >= 4 })
	if h := hit(); h.RecentCalls != 4 || *h.SuccessRate != 0.75 {
		t.Errorf("%+v", h)
	}
	qilbeetest.Ship(t, s.Client, "divide", "def run(n=1): return n and 1 / n", anything)
	if h := hit(); h.SuccessRate != nil {
		t.Errorf("%+v", h)
	}

	for filter, ids := range map[contracts.CallFilter]string{
		{Released: true}: "by-4 by-0 by-2 by-1", {Tool: "divide", Released: true, State: contracts.StateSucceeded}: "by-4 by-2 by-1",
		{State: contracts.StateFailed}: "by-0", {Tool: "div"}: "", {Caller: "nobody"}: "",
	} {
		var got []string
		for page, more := (contracts.PageRequest{Limit: 1}), true; more; more = page.Cursor != "" {
			listed := must(s.Client.Calls(t.Context(), filter, page))
			for _, call := range listed.Items {
				got = append(got, call.ID)
			}
			page.Cursor = listed.Next
		}
		if strings.Join(got, " ") != ids {
			t.Errorf("%+v: %v", filter, got)
		}
	}
}

func TestAToolThatCannotRunIsLeftOut(t *testing.T) {
	t.Parallel()
	s := qilbeetest.Start(t, qilbeetest.Options{})
	const parent = "# /// script\n# [tool.qilbee]\n# calls = ['child']\n# ///\nimport qilbee\ndef run(): return qilbee.call('child', {})"
	child := qilbeetest.Ship(t, s.Client, "child", "def run(): pass", anything)
	draft := qilbeetest.Ship(t, s.Client, "parent", parent, anything).Artifact
	must(s.Client.Call(t.Context(), "tried", contracts.CallRequest{Tool: "parent", Draft: draft, Input: []byte(`{}`)}))
	if used := must(
		s.Client.Calls(t.Context(), contracts.CallFilter{Released: true}, contracts.PageRequest{}),
	).Items; len(used) > 0 {
		t.Errorf("a draft's child counts as use: %+v", used)
	}
	want(t, s.Client, "parent", "parent")
	must(s.Client.Revoke(
		t.Context(), "child", contracts.RevokeRequest{Artifact: string(child.Artifact), Reason: "wrong"},
	))
	want(t, s.Client, "parent", "")

	grant := contracts.GrantRequest{Secrets: []string{"TOKEN"}}
	must(s.Client.Grant(t.Context(), "keyed", grant))
	qilbeetest.Ship(
		t, s.Client, "keyed", "# /// script\n# [tool.qilbee]\n# secrets = ['TOKEN']\n# ///\ndef run(): pass", anything,
	)
	want(t, s.Client, "keyed", "keyed")
	grant.Withdraw = true
	must(s.Client.Grant(t.Context(), "keyed", grant))
	want(t, s.Client, "keyed", "")
}

func TestWordsMatchStartsOfNamesAndNestedDescriptions(t *testing.T) {
	t.Parallel()
	s := qilbeetest.Start(t, qilbeetest.Options{})
	qilbeetest.Ship(t, s.Client, "slugify", "def run(): pass", anything)
	shipWithSchema(t, s.Client, "sendInvoice", `{"type": "object", "properties": {"lines": {"type": "array", "items": {
		"properties": {"net": {"description": "Before taxes."}}, "examples": [{"description": "zebra"}]}}}}`)
	for words, tools := range map[string]string{
		"slug": "slugify", "INV": "sendInvoice", "sendinv": "sendInvoice", "sl": "", "tax": "sendInvoice", "zebra": "",
	} {
		want(t, s.Client, words, tools)
	}
}

func shipWithSchema(t *testing.T, c *client.Client, tool, schema string) {
	t.Helper()
	push := contracts.PushRequest{Source: "def run(**arguments): pass", InputSchema: []byte(schema)}
	evaluation := must(c.Evaluate(t.Context(), tool, contracts.EvaluationRequest{
		Tool: tool, Push: &push, Cases: []contracts.Case{{Input: []byte(`{}`), Succeeds: true}},
	}))
	must(
		c.Publish(
			t.Context(),
			tool,
			contracts.PublishRequest{Decision: must(c.Decide(t.Context(), evaluation, nil)).ID},
		),
	)
}

func TestNamedToolsComeWithTheirSchemas(t *testing.T) {
	t.Parallel()
	s := qilbeetest.Start(t, qilbeetest.Options{})
	qilbeetest.Ship(t, s.Client, "a", "def run(n: int = 1): pass", anything)
	shipWithSchema(t, s.Client, "b", `{"type": "object", "properties": {"odd name": {"type": "string"}}}`)
	request := contracts.SearchRequest{Tools: []string{"b", "a", "b"}, Limit: 1, Schemas: true}
	hits := must(s.Client.SearchWith(t.Context(), request)).Hits
	if len(hits) != 2 || len(hits[0].Renamed) != 1 || !strings.Contains(string(hits[1].InputSchema), "integer") {
		t.Errorf("%+v", hits)
	}
	if hit := must(s.Client.Search(t.Context(), "b", 1)).Hits[0]; hit.InputSchema != nil {
		t.Errorf("unasked, a hit has the schema %s", hit.InputSchema)
	}
	for refusal, request := range map[string]contracts.SearchRequest{
		`no released tool "c"`: {Tools: []string{"a", "c"}},
		"not both":             {Tools: []string{"a"}, Words: "a"},
		"the limit is 100":     {Tools: slices.Repeat([]string{"a"}, 101)},
	} {
		if _, err := s.Client.SearchWith(t.Context(), request); err == nil || !strings.Contains(err.Error(), refusal) {
			t.Errorf("got %v; want %s", err, refusal)
		}
	}
}
