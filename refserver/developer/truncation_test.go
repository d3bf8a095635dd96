package developer

import (
	"strings"
	"testing"
	"time"

	"github.com/qilbee-tools/platform/contracts"
)

func TestAPromptIsCutOnlyIfItCannotFitTheCount(t *testing.T) {
	for name, c := range map[string]struct {
		line  string
		count int64
		cut   bool
	}{
		"code, cut":                  {"    total += price(item, 2)\n", 2050, true},
		"Chinese, cut":               {"返回列表中所有数字的平均值，空列表则返回零。", 1026, true},
		"code, whole":                {"    total += price(item, 2)\n", 5000, false},
		"long words":                 {" internationalization responsibilities", 1000, false},
		"rules and indentation":      {strings.Repeat(" ", 64) + "#" + strings.Repeat("-", 64) + "\n", 1500, false},
		"Russian":                    {" возвращает среднее значение", 1500, false},
		"Hindi":                      {" संख्याओं का औसत", 1500, false},
		"Chinese, whole":             {"返回列表中所有数字的平均值，", 3000, false},
		"Japanese, a token a phrase": {"ありがとうございます、ありがとうございます", 1500, false},
		"no count":                   {"a b c d e f g h ", 0, false},
		"a count of what is new":     {"a b c d e f g h ", 12, false},
	} {
		if got := promptWasCut(Prompt{User: strings.Repeat(c.line, 500)}, Reply{InputTokens: c.count}); got != c.cut {
			t.Errorf("%s: got %v", name, got)
		}
	}
}

func TestThePauseGrowsWhileRepliesAreLost(t *testing.T) {
	var attempts []contracts.DevelopmentAttempt
	for _, seconds := range []time.Duration{1, 4, 16, 60, 60} {
		if got := outagePause(attempts); got != seconds*time.Second {
			t.Errorf("after %d lost replies, the next waits %v", len(attempts), got)
		}
		attempts = append(
			attempts, contracts.DevelopmentAttempt{Failure: &contracts.Failure{Code: contracts.AttemptLostReply}},
		)
	}
	if got := outagePause(append(attempts, contracts.DevelopmentAttempt{})); got != time.Second {
		t.Errorf("after a reply, the next waits %v", got)
	}
}
