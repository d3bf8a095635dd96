package developer

import "testing"

func TestThinkingIsNotTheCandidate(t *testing.T) {
	const (
		draft, answer = "```python\ndef f(): 0\n```\n", "```python\ndef f(): 1\n```\n"
		source        = "def f(): 1\n"
		tagged        = "def f(s):\n    return s.split('</think>')[-1] + '''\n<think>\n</think>\n<think>\n'''\n"
	)
	for name, c := range map[string]struct{ reply, want string }{
		"only a draft":           {"<think>\n" + draft + "</think>\nI cannot.", ""},
		"no opening tag":         {"Hm.\n" + draft + "</think>\nI cannot.", ""},
		"a tag after a sentence": {draft + "No.</think>I cannot.", ""},
		"and after a space":      {draft + "Done. </think>\nSorry, no.", ""},
		"a tag in brackets":      {answer + "It splits at the tag (</think>), or **</think>**.", source},
		"a tag after a fence":    {"```python\ndef f(): 0\n```</think>\n```\n" + source + "```", source},
		"unclosed":               {"\n<think>Hm.\n" + draft, ""},
		"unclosed, with mention": {"<think>It ends at `</think>`.\n" + draft, ""},
		"an unmarked answer":     {"<think>\r\n" + draft + "</think>\r\n```\n" + source + "```", source},
		"an unclosed draft":      {"<think>\n```python\ndef f(\n</think>\n\n" + answer, source},
		"one line":               {"<think>Hm. </think>" + answer, source},
		"thinking afterwards":    {answer + "<thinking>\n" + draft + "</thinking>", source},
		"tags in the source":     {fenced(python, tagged), tagged},
		"tags in both sources":   {"<think>\n" + fenced(python, tagged+"# draft") + "</think>\n" + fenced(python, tagged), tagged},
		"tags in a draft":        {"<think>\n" + fenced(python, tagged) + draft, ""},
		"tags in the prose":      {"It drops <think> blocks.\n" + answer + "So `</think>` and </think>\nor <think>a</think> go.", source},
	} {
		if got, _, found := oneFunction.candidateIn(c.reply); got != c.want || found != (c.want != "") {
			t.Errorf("%s: got %q, %v; want %q", name, got, found, c.want)
		}
	}
}
