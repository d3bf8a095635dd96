package console

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strings"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/problem"
	"github.com/qilbee-tools/platform/storage"
)

// A refusal's title is that of its code, or else of its status.
var (
	codeTitles = map[contracts.Code]string{
		contracts.OutcomeUnknown: "The outcome is unknown",
		contracts.InvalidInput:   "The input does not fit the tool",
		contracts.BreakingChange: "This would break callers",
		contracts.AnswersChanged: "This would change answers",
		contracts.QuotaExceeded:  "A quota is used up",
		contracts.NoExecutor:     "No executor can run this",
		contracts.DiskFull:       "Storage is full",
	}
	statusTitles = map[int]string{
		http.StatusUnauthorized:          "You are not signed in",
		http.StatusForbidden:             "This is not allowed",
		http.StatusNotFound:              "There is no such thing here",
		http.StatusRequestEntityTooLarge: "This is over a limit",
		http.StatusTooManyRequests:       "The server is busy",
		http.StatusInternalServerError:   "Something went wrong",
		http.StatusServiceUnavailable:    "This cannot be done just now",
	}
)

var (
	commandOrFlag = regexp.MustCompile(`\s(--[a-z]|qilbeed? [a-z])`)
	command       = regexp.MustCompile(`\bqilbeed? [a-z]`)
)

func (v *visit) fail(err error) {
	v.refusal, v.live = err, false
	if err := v.show("refusal", "That did not work", nil); err != nil {
		http.Error(v.w, v.explain(err).Detail, http.StatusInternalServerError)
	}
}

// explain words an error for a person in a browser. It logs one that is not a refusal, and keeps its text off the page.
func (v *visit) explain(err error) problem.Problem {
	if _, refusal := errors.AsType[*contracts.Error](err); !refusal && v.ctx.Err() == nil {
		v.log.ErrorContext(v.ctx, "serve the console", "page", v.r.Pattern, "error", err)
	}
	if errors.Is(err, storage.ErrUnavailable) || errors.Is(err, storage.ErrUnknown) {
		err = contracts.Unavailable.Errorf("the database is unavailable")
	}
	p := problem.From(err)
	p.Title = cmp.Or(codeTitles[p.Code], statusTitles[p.Status], "Nothing was done")
	if p.Code == contracts.InvalidInput { // which quotes what was typed, and may start as its title does
		p.Detail = strings.TrimPrefix(p.Detail, "the input does not fit the schema: ")
	} else {
		p.Detail = withoutAdvice(p.Detail)
	}
	return p
}

// splitAdvice parts what happened from the API's advice to users of the command line, which ends a message.
func splitAdvice(message string) (fact, advice string) {
	mention := commandOrFlag.FindStringIndex(message)
	if mention == nil {
		return message, ""
	}
	for _, breaks := range [][]string{{". ", "; ", "\n"}, {": "}, {", "}} {
		at := -1
		for _, mark := range breaks {
			at = max(at, strings.LastIndex(message[:mention[0]+1], mark))
		}
		if at > 0 {
			return message[:at], strings.TrimSpace(message[at+1:])
		}
	}
	return message, ""
}

func withoutAdvice(message any) string {
	fact, _ := splitAdvice(fmt.Sprint(message))
	return fact
}

// terminalAdvice is the advice of a refusal, if it has a whole command. A flag alone is of no use in a browser.
func terminalAdvice(err error) string {
	if _, advice := splitAdvice(problem.From(err).Detail); command.MatchString(advice) {
		return advice
	}
	return ""
}
