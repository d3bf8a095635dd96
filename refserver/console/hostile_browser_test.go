package console_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"

	"github.com/chromedp/chromedp"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/refserver/qilbeetest"
)

func publishingCallingAndRollingBackAHostileTool(s *site) {
	outside := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, request *http.Request) {
		s.Errorf("a page reached outside, for %s", request.URL)
	}))
	defer outside.Close()
	markup := `</textarea></pre></title><script>pwned=1</script><img id='planted' src='` + outside.URL + `' onerror='pwned=1'>`
	hostile := fmt.Sprintf(
		"def greet(name: str, n: int = 1):\n    %[1]q\n    print(%[1]q, end=\"\\u202e\\x1b\\x00\")\n    return {\"text\": %[1]q, \"name\": name, \"n\": n}  # \u202e\n",
		markup,
	)
	const cases = `{"input": {"name": "a"}, "succeeds": true}`
	qilbeetest.Ship(s, s.Client, "greet", "def greet(name: str, n: int = 1):\n    return {}\n", cases)
	rejected := s.decide(
		s.Client, "greet", fmt.Sprintf("def greet(name: str, n: int = 1):\n    raise ValueError(%q)\n", markup), "",
	)
	s.propose(s.Client, "greet", hostile, "", "Kinder "+markup)
	s.open(s.at(""), "Kinder "+markup)

	s.open(s.at("/tools"), "Release 1")
	if cookies := evaluate[string](s, `document.cookie`); cookies != "" {
		s.Errorf("a script could read the cookie %s", cookies)
	}
	s.do(chromedp.KeyEvent("\t"))
	if focused := evaluate[string](s, `document.activeElement.innerText`); focused != "Skip to the content" {
		s.Errorf("the first stop of the keyboard is %q", focused)
	}

	s.open(s.at("/decisions/"+rejected.ID), "rejected", "Losses\n1", "The baseline passes it", markup)
	s.click("greet")
	s.click("Read the decision", "accepted", "Ties\n1", "Kinder "+markup)
	s.click("Publish", "greet is at release 2", markup)
	s.click("Source", markup, `# \u202e`)
	s.click("Call")
	s.edit("json input")
	s.do(chromedp.SetValue("textarea[name=input]", `{"name": `+strconv.Quote(markup)+`, "n": 9007199254740993}`))
	s.click(
		"Call release 2", "succeeded", `"text": "`+markup, `"name": "`+markup, `"n": 9007199254740993`,
		markup+`\u202e\u001b\u0000`,
	)
	s.click("Tools", markup)
	s.do(chromedp.SendKeys("input[name=q]", "greeting "+markup))
	s.click("Search", "Release 2")
	s.click("greet")
	s.click("Roll back…", "Roll back to release 1?", markup)
	s.click("Roll back", "greet is at release 3, which restores release 1")
	if got := must(
		s.Client.Call(s.Context(), "after", contracts.CallRequest{Tool: "greet", Input: []byte(`{"name": "a"}`)}),
	); string(got.Output) != "{}" {
		s.Errorf("after the rollback, a call gave %s", got.Output)
	}

	s.click("Sign out", askedForKey)
	s.do(chromedp.SendKeys("input[name=key]", s.Token))
	s.click("Sign in")
	s.open(s.at("/tools"), "Release 3")
}
