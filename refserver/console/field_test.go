package console

import (
	"html"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/qilbee-tools/platform/contracts/schema"
	"github.com/qilbee-tools/platform/contracts/strictjson"
	"github.com/qilbee-tools/platform/internal/plaintext"
)

const formSchema = `{"type": "object", "required": ["n"], "$defs": {"day": {"type": "string", "format": "date"}},
	"properties": {
	"n": {"type": "integer", "minimum": 1}, "text": {"type": "string"}, "any": {}, "on": {"type": "boolean"},
	"a/b \"c\"": {"type": ["string", "null"], "maxLength": 3}, "pick": {"enum": ["1", 1, null]},
	"at": {"type": "string", "format": "date-time"}, "days": {"type": "array", "items": {"$ref": "#/$defs/day"}},
	"box": {"anyOf": [{"type": "null"}, {"type": "object", "required": ["w", "open"],
		"properties": {"w": {"type": "number"}, "open": {"type": "boolean"}}}]}}}`

var (
	inputTag = regexp.MustCompile(
		`<input (?:type="([\w-]+)" )?(?:step="1" )?name="([^"]+)"(?: value="([^"]*)")?([^>]*)>`,
	)
	textareaTag = regexp.MustCompile(`(?s)<textarea name="([^"]+)"[^>]*>\n(.*?)</textarea>`)
	selectTag   = regexp.MustCompile(`(?s)<select name="([^"]+)".*?</select>`)
	selected    = regexp.MustCompile(`<option value="([^"]*)" selected>`)
)

// resubmit shows a form, and reads what a browser would send of it.
func resubmit(t *testing.T, form *field) *field {
	var page strings.Builder
	if err := pages()["call"].ExecuteTemplate(&page, "field", form); err != nil {
		t.Fatal(err)
	}
	shown, sent := plaintext.Escape(page.String()), url.Values{}
	send := func(name, value string) { sent.Set(html.UnescapeString(name), html.UnescapeString(value)) }
	for _, tag := range inputTag.FindAllStringSubmatch(shown, -1) {
		if tag[1] != "checkbox" {
			send(tag[2], tag[3])
		} else if strings.Contains(tag[4], " checked") {
			send(tag[2], "true")
		}
	}
	for _, tag := range textareaTag.FindAllStringSubmatch(shown, -1) {
		send(tag[1], tag[2])
	}
	for _, tag := range selectTag.FindAllStringSubmatch(shown, -1) {
		if option := selected.FindStringSubmatch(tag[0]); option != nil {
			send(tag[1], option[1])
		}
	}
	read := newForm(form.shape)
	read.read(&visit{r: &http.Request{Form: sent}}, nil)
	return read
}

func TestAnInputComesBackFromItsFormUnchanged(t *testing.T) {
	for _, input := range []string{
		`{"n":123456789012345678901234567890,"text":"\n a\n","any":[1.0],"on":false}`,
		`{"n":1,"text":"","a/b \"c\"":null,"pick":"1","days":[],"box":null}`,
		`{"n":"one","text":"a\r\u202eb","a/b \"c\"":"a\nb","pick":null,"box":{"open":false}}`,
		`{"n":1,"at":"2026-01-31T09:30:00","days":["2026-01-31","31/01/2026",3],"box":{"w":1.10,"open":true}}`,
		`{"n":1,"at":"2026-01-31T09:30:00.123456+02:00","box":{"w":1e3,"open":false}}`,
		`{"n":1,"at":"2026-01-31T09:30"}`,
		`{"n":1,"unknown":true}`,
		`{"n":1,"days":[` + strings.Repeat(`"2026-01-31",`, maxFields) + `"2026-01-31"]}`,
	} {
		form := newForm(shapeOf([]byte(formSchema)))
		form.fill([]byte(input))
		for _, edit := range []string{"", "json input", "fields input"} {
			form.edit(edit)
			form = resubmit(t, form)
			if got := form.value(); !strictjson.Equal(got, []byte(input), 0) ||
				strings.Contains(input, "1.10") != strings.Contains(string(got), "1.10") {
				t.Errorf("after %q, %.200s came back as %.200s", edit, input, got)
			}
		}
	}
}

func TestEachMistakeIsBesideItsField(t *testing.T) {
	compiled, err := schema.Compile("it", []byte(formSchema))
	if err != nil {
		t.Fatal(err)
	}
	for input, want := range map[string]string{
		`{"n":1}`:                            "",
		`{}`:                                 "input/n: This is required.",
		`{"n":0}`:                            "input/n: minimum: got 0, want 1.",
		`{"n":1,"box":{"open":true}}`:        "input/box/w: This is required.",
		`{"n":1,"days":["2026-02-30"]}`:      "input/days/0: Write a date as YYYY-MM-DD, such as 2026-01-31.",
		`{"n":1,"days":["1/2/26"],"more":1}`: "input: At days/0: Write a date as YYYY-MM-DD, such as 2026-01-31.",
	} {
		form := newForm(shapeOf([]byte(formSchema)))
		form.fill([]byte(input))
		fits := form.check(compiled)
		if got := problemsOf(form); got != want || fits != (want == "") {
			t.Errorf("%s has the problems %q", input, got)
		}
	}

	for _, place := range []string{"['days'][0]", ".days[0]", `["days"][0]`, ".days.0:"} {
		form := newForm(shapeOf([]byte(formSchema)))
		form.fill([]byte(`{"days":["2026-01-31"]}`))
		form.noteFailure("input" + place + " is too early")
		if got := problemsOf(form); got != "input/days/0: This is too early." {
			t.Errorf("a tool's own refusal at %s gave %q", place, got)
		}
	}
}

func problemsOf(form *field) (all string) {
	form.walk(func(f *field) {
		if f.Problem != "" {
			all += f.Name + ": " + f.Problem
		}
	})
	return all
}
