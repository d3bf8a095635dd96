package console

import (
	"encoding/json"
	"slices"
	"strconv"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/schema"
	"github.com/qilbee-tools/platform/contracts/strictjson"
)

const (
	casesPerGroup = 5
	casesPerPage  = 25
	// scoredFailures is the most cases that did not pass which are read, to tell losses from ties.
	scoredFailures = 100
)

// A caseGroup is some of a decision's visible cases of one kind.
type caseGroup struct {
	Kind  contracts.CaseKind
	Items []shownCase
	Next  string
	Err   error
}

func (g caseGroup) Title() string {
	switch g.Kind {
	case contracts.CasesFailing:
		return "Cases that did not pass"
	case contracts.CasesNew:
		return "Cases added"
	case contracts.CasesWon:
		return "Cases won"
	case contracts.CasesLost:
		return "Cases lost"
	}
	return "All visible cases"
}

func groupOf(kind contracts.CaseKind, page contracts.Page[contracts.CaseReport], err error) caseGroup {
	return caseGroup{Kind: kind, Items: showCases(page.Items), Next: page.Next, Err: err}
}

// casesOf shows no case twice. It has no scoreboard if very many did not pass.
func (v *visit) casesOf(e contracts.Evaluation) (scores *scoreboard, groups []caseGroup) {
	shown := map[int]bool{}
	add := func(kind contracts.CaseKind, page contracts.Page[contracts.CaseReport], err error) {
		page.Items = slices.DeleteFunc(slices.Clone(page.Items), func(r contracts.CaseReport) bool {
			return shown[r.Number]
		})
		if len(page.Items) > casesPerGroup {
			page.Items, page.Next = page.Items[:casesPerGroup], "more"
		}
		for _, report := range page.Items {
			shown[report.Number] = true
		}
		if len(page.Items) > 0 || page.Next != "" || err != nil {
			groups = append(groups, groupOf(kind, page, err))
		}
	}
	failing, err := v.api.CasesPage(v.ctx, e.ID, contracts.CasesFailing, contracts.PageRequest{Limit: scoredFailures})
	if err == nil && failing.Next == "" {
		scores = scoreVisible(e, failing.Items)
	}
	if len(failing.Items) > 0 {
		lost, err := v.api.CasesPage(v.ctx, e.ID, contracts.CasesLost, contracts.PageRequest{Limit: casesPerGroup})
		add(contracts.CasesLost, lost, err)
	}
	add(contracts.CasesFailing, failing, err)
	for _, kind := range []contracts.CaseKind{contracts.CasesNew, contracts.CasesWon} {
		// With no baseline every pass is a win, which says nothing more.
		if kind == contracts.CasesNew || e.Baseline != "" || e.NewCases == nil {
			page, err := v.api.CasesPage(v.ctx, e.ID, kind, contracts.PageRequest{Limit: casesPerGroup})
			add(kind, page, err)
		}
	}
	return scores, groups
}

// A shownCase is a case's report, with why an output that looks right is not.
type shownCase struct {
	contracts.CaseReport
	Difference *difference
	// Violation is the rule of "matches" that the output breaks.
	Violation string
}

func showCases(reports []contracts.CaseReport) (shown []shownCase) {
	for _, report := range reports {
		shown = append(shown, showCase(report))
	}
	return shown
}

func showCase(report contracts.CaseReport) shownCase {
	shown, c := shownCase{CaseReport: report}, report.Case
	shown.Case = spellOutCase(c)
	if report.Actual == nil || report.Actual.Output == nil {
		return shown
	}
	actual := *report.Actual
	output := actual.Output
	actual.Output, shown.Actual = spellOutJSON(output), &actual
	switch {
	case report.Candidate.Grade != contracts.GradeFailed:
	case c.Expected != nil:
		same := func(expected, got []byte) bool { return strictjson.Expected(expected, got, c.Tolerance) }
		shown.Difference = hiddenDifference(c.Expected, output, same)
	case c.Matches != nil:
		if err := checkMatches(c.Matches, output); err != nil {
			shown.Violation = spellOut(err.Error())
		}
	}
	return shown
}

func checkMatches(rules, output json.RawMessage) error {
	compiled, err := schema.Compile(`"matches"`, rules)
	if err != nil {
		return err
	}
	return compiled.Validate("the output", output)
}

func spellOutCase(c contracts.Case) contracts.Case {
	c.Input, c.Expected = spellOutJSON(c.Input), spellOutJSON(c.Expected)
	return c
}

// spellOutJSON leaves alone a value so large that a page shows only its start, and its size.
func spellOutJSON(value json.RawMessage) json.RawMessage {
	if value == nil || len(value) > maxShownJSON {
		return value
	}
	return json.RawMessage(spellOut(string(value)))
}

type decisionCasesPage struct {
	caseGroup
	Evaluation contracts.Evaluation
}

func showDecisionCases(v *visit) error {
	e, err := v.api.Evaluation(v.ctx, v.r.PathValue("id"), 0)
	if err != nil {
		return err
	}
	kind := contracts.CaseKind(v.Field("kind"))
	page, err := v.api.CasesPage(v.ctx, e.ID, kind, v.page(casesPerPage))
	if err != nil {
		return err
	}
	return v.show("decision-cases", "Cases of a decision on "+e.Tool, decisionCasesPage{groupOf(kind, page, nil), e})
}

type heldCasesPage struct {
	toolHead
	Items []contracts.CaseReport
	Next  string
	Total int
	// Hidden counts the hidden cases, for a key with audit (R6).
	Hidden *part[int]
}

func showHeldCases(v *visit) error {
	head, err := v.toolHead(v.r.PathValue("tool"))
	if err != nil {
		return err
	}
	skipped, err := v.number("cursor")
	if err != nil {
		return err
	}
	suite, err := v.api.VisibleSuite(v.ctx, head.Tool.Name)
	if err != nil {
		return err
	}
	page := heldCasesPage{toolHead: head, Total: len(suite.Cases)}
	for i := skipped; i < page.Total && page.Next == ""; i++ {
		if len(page.Items) == casesPerPage {
			page.Next = strconv.Itoa(i)
		} else {
			page.Items = append(page.Items, contracts.CaseReport{Number: i + 1, Case: spellOutCase(suite.Cases[i])})
		}
	}
	if head.Tool.HiddenSuite != "" && v.Can(contracts.CanAudit) {
		hidden, err := v.api.HiddenSuite(v.ctx, head.Tool.HiddenSuite)
		page.Hidden = new(read(len(hidden.Remaining().Cases), err))
	}
	return v.show("cases", "Cases of "+head.Tool.Name, page)
}
