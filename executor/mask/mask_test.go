package mask_test

import (
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"net/url"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor/mask"
	_ "github.com/qilbee-tools/platform/internal/seeded"
)

func secret(value string) mask.Secrets { return mask.New(map[string]string{"KEY": value}) }

func marshal(value any) json.RawMessage {
	encoded, _ := json.Marshal(value)
	return encoded
}

func TestPythonsSpellingsAreFoundAndMasked(t *testing.T) {
	s := secret("p'w\"/é 😀\n?>x")
	for encoder, text := range map[string]string{
		"quote":      `p%27w%22/%C3%A9%20%F0%9F%98%80%0A%3F%3Ex`,
		"quote_plus": `p%27w%22%2F%C3%A9+%F0%9F%98%80%0A%3F%3Ex`,
		"json.dumps": `p'w\"/\u00e9 \ud83d\ude00\n?>x`,
		"repr":       `p\'w"/é 😀\n?>x`,
		"ascii":      `p\'w"/\xe9 \U0001f600\n?>x`,
		"bytes":      `p\'w"/\xc3\xa9 \xf0\x9f\x98\x80\n?>x`,
	} {
		if name, found := s.Within(marshal(text)); !found || name != "KEY" {
			t.Errorf("%s: not found", encoder)
		}
		if got := s.Result(contracts.Result{Logs: "<" + text + ">"}).Logs; got != "<[secret KEY]>" {
			t.Errorf("%s: logs are %q", encoder, got)
		}
	}
}

func TestNodesSpellingsAreFoundAndMasked(t *testing.T) {
	s := secret("p'~[%*\x1b\f\"`\u00a0/x")
	for encoder, text := range map[string]string{
		"inspect":            "p\\'~[%*\\x1B\\f\"`\u00a0/x",
		"JSON.stringify":     "p'~[%*\\u001b\\f\\\"`\u00a0/x",
		"encodeURIComponent": `p'~%5B%25*%1B%0C%22%60%C2%A0%2Fx`,
		"encodeURI":          `p'~%5B%25*%1B%0C%22%60%C2%A0/x`,
		"URLSearchParams":    `p%27%7E%5B%25*%1B%0C%22%60%C2%A0%2Fx`,
		"Buffer":             `70 27 7e 5b 25 2a 1b 0c 22 60 c2 a0 2f 78`,
	} {
		if _, found := s.Within(marshal(text)); !found {
			t.Errorf("%s: not found", encoder)
		}
		if got := s.Result(contracts.Result{Logs: "<" + text + ">"}).Logs; got != "<[secret KEY]>" {
			t.Errorf("%s: logs are %q", encoder, got)
		}
	}

	// util.inspect splits a long string after each newline.
	split := contracts.Result{Logs: "'first-line-0001\\n' +\n  'second-line-002'"}
	got := secret("first-line-0001\nsecond-line-002").Result(split).Logs
	if got != "'[secret KEY]' +\n  '[secret KEY]'" {
		t.Errorf("logs are %q", got)
	}
}

func TestWithin(t *testing.T) {
	for _, c := range []struct {
		secret, value string
		want          bool
	}{
		{"hunter22", `{"a":[{"xhunter22":1}]}`, true},
		{"hunter22", `"\u0068unter22"`, true},
		{"hunter22", `{"a":"hunter22","a":1}`, true},
		{"hunter22", `[1, hunter22`, true},
		{"hunter22\n", `"hunter22"`, true},
		{"482913", `[1.4829130e999]`, true},
		{"hunter22", `["hunt","er22"]`, false},
		{"hunter22", ``, false},
		{"true", `true`, false},
		{"", `"anything"`, false},
		{"postgres://u:pw@db.example.com/x", `"db.example.com"`, false},
	} {
		if _, found := secret(c.secret).Within(json.RawMessage(c.value)); found != c.want {
			t.Errorf("%q within %s is %t", c.secret, c.value, found)
		}
	}
}

func TestResultMasksEveryTextAndLeavesItsArgument(t *testing.T) {
	s := mask.New(map[string]string{
		"TOKEN": "Tok-ABCdef123456",
		"PIN":   "9137",
		"PEM":   "first-line-0001\nsecond-line-002",
		"DB":    "pg://u:pw@db.example.com/x",
	})
	raw := func() contracts.Result {
		return contracts.Result{
			Logs: "pin 9137, cut Tok-ABCd",
			Error: &contracts.Failure{
				Code: contracts.FailException, Message: "def123456 but not Tok-ABC",
				Exception: []string{"E9137", "Exception"}, Traceback: "| first-line-0001\n| second-line-002",
			},
			Hosts: &contracts.Traffic{
				Reached: []string{"db.example.com:443"},
				Refused: []string{"tok-abcdef123456.test:443"},
			},
		}
	}
	want := contracts.Result{
		Logs: "pin [secret PIN], cut [secret TOKEN]",
		Error: &contracts.Failure{
			Code: contracts.FailException, Message: "[secret TOKEN] but not Tok-ABC",
			Exception: []string{"E[secret PIN]", "Exception"}, Traceback: "| [secret PEM]| [secret PEM]",
		},
		Hosts: &contracts.Traffic{
			Reached: []string{"db.example.com:443"},
			Refused: []string{"[secret TOKEN].test:443"},
		},
	}
	given := raw()
	if diff := cmp.Diff(want, s.Result(given)) + cmp.Diff(raw(), given); diff != "" {
		t.Error(diff)
	}
}

func TestALongSecretCutShortInAHostIsMasked(t *testing.T) {
	value := strings.Repeat("Ab1", 200)
	got := secret(
		value,
	).Result(
		contracts.Result{Hosts: &contracts.Traffic{Refused: []string{strings.ToLower(value[:260])}}},
	)
	if diff := cmp.Diff([]string{"[secret KEY]"}, got.Hosts.Refused); diff != "" {
		t.Error(diff)
	}
}

func TestOnlyAWholeSecretFailsAnOutput(t *testing.T) {
	const value = "pg://u:pw@db.example.com/x"
	got := secret(value).Result(contracts.Result{Output: marshal(value)})
	if got.Output != nil || got.Error == nil || got.Error.Code != contracts.FailSecretInOutput ||
		!strings.HasPrefix(got.Error.Message, "the tool ran, but its output holds the secret KEY ") {
		t.Errorf("got %s", marshal(got))
	}
	part := contracts.Result{Output: marshal("db.example.com")}
	if diff := cmp.Diff(part, secret(value).Result(part)); diff != "" {
		t.Error(diff)
	}
}

func TestLogsStayBounded(t *testing.T) {
	got := secret("9137").Result(contracts.Result{Logs: strings.Repeat("9137€", contracts.MaxLogBytes/7)})
	if len(got.Logs) > contracts.MaxLogBytes+100 || !got.LogsTruncated || !utf8.ValidString(got.Logs) {
		t.Errorf("got %d bytes, truncated: %t", len(got.Logs), got.LogsTruncated)
	}
	cutBefore := contracts.Result{
		Logs:          strings.Repeat("x", contracts.MaxLogBytes) + "\n[logs cut]\n",
		LogsTruncated: true,
	}
	if !cmp.Equal(cutBefore, secret("9137").Result(cutBefore)) {
		t.Error("logs without a secret were changed")
	}
}

func TestNoSecretsCostNothing(t *testing.T) {
	result := contracts.Result{Output: marshal("out"), Logs: "logs", Error: &contracts.Failure{}}
	s := mask.New(nil)
	if allocations := testing.AllocsPerRun(10, func() { s.Result(result); s.Within(result.Output) }); allocations != 0 {
		t.Errorf("%v allocations", allocations)
	}
}

func TestNoEncodedSecretSurvives(t *testing.T) {
	encoders := []func([]byte) string{
		func(b []byte) string { return string(b) },
		func(b []byte) string { return url.QueryEscape(string(b)) },
		func(b []byte) string { return string(marshal(string(b))) },
		base64.StdEncoding.EncodeToString,
		base64.RawURLEncoding.EncodeToString,
		hex.EncodeToString,
	}
	rapid.Check(t, func(t *rapid.T) {
		value := rapid.StringN(
			contracts.MinSecretBytes,
			40,
			-1,
		).Filter(
			func(s string) bool { return !strings.Contains(s, "\x00") },
		).Draw(
			t,
			"secret",
		)
		before, after := rapid.StringN(0, 5, -1).Draw(t, "before"), rapid.StringN(0, 5, -1).Draw(t, "after")
		encoded := rapid.SampledFrom(encoders).Draw(t, "encoder")([]byte(before + value + after))
		s := secret(value)
		if _, found := s.Within(marshal(map[string]string{"k": encoded})); !found {
			t.Fatalf("not found in %q", encoded)
		}
		cut := value[:rapid.IntRange(0, len(value)).Draw(t, "cut")]
		logs := s.Result(contracts.Result{Logs: encoded + "\x00" + cut}).Logs
		if _, found := s.Within(marshal(logs)); found || !utf8.ValidString(logs) {
			t.Fatalf("logs are %q", logs)
		}
		for at := 0; at+8 <= len(value); at++ {
			if strings.Contains(logs, value[at:at+8]) {
				t.Fatalf("%q is left in %q", value[at:at+8], logs)
			}
		}
	})
}
