package casefile_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/casefile"
)

const exchange = `{"request": {"method": "GET", "url": "https://a.example/b"}, "response": {"status": 200}}`

func TestAMalformedExchangeIsRefusedWithItsPlace(t *testing.T) {
	for want, change := range map[string][2]string{
		`needs a "method"`:          {"GET", "get"},
		`needs a "url"`:             {"https://a.example", ""},
		`and has "ftp://`:           {"https", "ftp"},
		"a user or a #fragment":     {"/b", "/b#c"},
		`has "sent_at" in "ignore"`: {`"url"`, `"ignore": ["sent_at"], "url"`},
		`named "a b"`:               {`"url"`, `"headers": {"a b": ""}, "url"`},
		"the header a twice":        {`"url"`, `"headers": {"a": "", "A": ""}, "url"`},
		"a line break":              {"200", `200, "headers": {"a": "b\r\nc: d"}`},
		"only one of":               {"200", `200, "json": null, "text": "a"`},
		`needs a "status"`:          {"200", "101"},
		"can have no body":          {"200", `204, "text": "a"`},
		"can have no status":        {"200", `200, "error": "reset"`},
		`must be "timeout" or`:      {`"status": 200`, `"error": "slow"`},
		`unknown field "body"`:      {"200", `200, "body": "a"`},
		`"/response/base64" has`:    {"200", `200, "base64": "?"`},
	} {
		text := fmt.Sprintf("%s\n{\"input\": {}, \"expected\": 1, \"http\": [\n%s,\n%s]}",
			first, exchange, strings.Replace(exchange, change[0], change[1], 1))
		_, err := casefile.Parse([]byte(text))
		if said := fmt.Sprint(err); !strings.Contains(said, `line 4: case 2: exchange 2 of "http": `) ||
			!strings.Contains(said, want) {
			t.Errorf("got %v, not %s", err, want)
		}
	}
}

func TestMalformedConditions(t *testing.T) {
	large := strings.Replace(exchange, "200", `200, "text": "`+strings.Repeat("x", contracts.MaxExchangeBytes)+`"`, 1)
	for conditions, want := range map[string]string{
		`"now": "2027-01-15 09:00"`:     "RFC 3339",
		`"now": 1800000000`:             "RFC 3339",
		`"now": "1900-01-01T00:00:00Z"`: "1970 to 2261",
		`"http": ` + exchange:           "must be a list",
		`"http": [` + large + `]`:       "limit of 4 MiB",
		`"http": [` + strings.Repeat(exchange+",", contracts.MaxExchanges) + exchange + `]`: "limit of 256",
	} {
		_, err := casefile.Parse([]byte(`{"input": {}, "expected": 1, ` + conditions + `}`))
		if !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, not %s", err, want)
		}
	}
}
