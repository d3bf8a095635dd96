package conformance

import (
	"encoding/xml"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode"
)

// Status is how a check, or a whole run, ended.
type Status string

// The statuses.
const (
	Passed Status = "passed"
	// Failed means that the target broke a rule.
	Failed Status = "failed"
	// Skipped means that the check was not run.
	Skipped Status = "skipped"
	// HarnessError means that the rule could not be put to the test.
	HarnessError Status = "harness_error"
)

// Result is the outcome of one check.
type Result struct {
	Name       string   `json:"name"`
	Level      Level    `json:"level"`
	Guarantees []string `json:"guarantees"`
	Required   bool     `json:"required"`
	Status     Status   `json:"status"`
	Detail     string   `json:"detail,omitzero"`
	Seconds    float64  `json:"seconds"`
}

// String is the result as a terminal shows it.
func (r Result) String() string {
	line := fmt.Sprintf("%-13s %s/%s", r.Status, r.Level, r.Name)
	if !r.Required {
		line += " (optional)"
	}
	if r.Detail != "" {
		line += "\n    " + strings.Map(printable, r.Detail)
	}
	return line
}

// printable keeps what a target said from steering a terminal.
func printable(r rune) rune {
	if unicode.IsPrint(r) {
		return r
	}
	return ' '
}

// Report is the outcome of a run.
type Report struct {
	// Verdict is Passed only if every required check passed and no other went
	// wrong. Otherwise it is the first of Failed, HarnessError and Skipped that applies.
	Verdict Status `json:"verdict"`
	// Levels has the same verdict for each level.
	Levels map[Level]Status `json:"levels"`
	// Error is why the run could not be set up.
	Error   string   `json:"error,omitzero"`
	Results []Result `json:"results"`
}

func newReport(levels []Level, results []Result, errSetUp error) Report {
	report := Report{Verdict: verdict(results), Levels: map[Level]Status{}, Results: results}
	for _, level := range levels {
		report.Levels[level] = verdict(filter(results, func(r Result) bool { return r.Level == level }))
	}
	if errSetUp != nil {
		report.Verdict, report.Error = HarnessError, errSetUp.Error()
	}
	return report
}

func verdict(results []Result) Status {
	if len(results) == 0 {
		return HarnessError
	}
	counted := filter(results, func(r Result) bool { return r.Required || r.Status != Skipped })
	for _, status := range []Status{Failed, HarnessError, Skipped} {
		if slices.ContainsFunc(counted, func(r Result) bool { return r.Status == status }) {
			return status
		}
	}
	return Passed
}

func (r Report) count(status Status) int {
	return len(filter(r.Results, func(result Result) bool { return result.Status == status }))
}

// filter returns a new slice of the elements to keep.
func filter[T any](all []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(all), func(element T) bool { return !keep(element) })
}

// Summary counts the results, in one line.
func (r Report) Summary() string {
	summary := fmt.Sprintf("%d passed, %d failed, %d skipped, %d harness errors",
		r.count(Passed), r.count(Failed), r.count(Skipped), r.count(HarnessError))
	if r.Error != "" {
		summary += "; " + strings.Map(printable, r.Error)
	}
	return summary
}

// WriteJUnit writes the report as JUnit XML. Readers of that format take a skip
// for a pass, so a last case, "verdict", is an error unless the run passed.
func (r Report) WriteJUnit(w io.Writer) error {
	type note struct {
		Message string `xml:"message,attr"`
	}
	type testCase struct {
		Name    string  `xml:"name,attr"`
		Class   Level   `xml:"classname,attr"`
		Seconds float64 `xml:"time,attr"`
		Failure *note   `xml:"failure"`
		Error   *note   `xml:"error"`
		Skipped *note   `xml:"skipped"`
	}
	suite := struct {
		XMLName  xml.Name   `xml:"testsuite"`
		Name     string     `xml:"name,attr"`
		Tests    int        `xml:"tests,attr"`
		Failures int        `xml:"failures,attr"`
		Errors   int        `xml:"errors,attr"`
		Skipped  int        `xml:"skipped,attr"`
		Cases    []testCase `xml:"testcase"`
	}{Name: "qilbee-conformance"}

	overall := Result{Name: "verdict", Level: "run", Status: r.Verdict, Detail: r.Summary()}
	if r.Verdict == Skipped {
		overall.Status = HarnessError
	}
	r.Results = append(slices.Clone(r.Results), overall)
	for _, result := range r.Results {
		notes := map[Status]*note{result.Status: {result.Detail}}
		suite.Cases = append(suite.Cases,
			testCase{result.Name, result.Level, result.Seconds, notes[Failed], notes[HarnessError], notes[Skipped]})
	}
	suite.Tests, suite.Skipped = len(r.Results), r.count(Skipped)
	suite.Failures, suite.Errors = r.count(Failed), r.count(HarnessError)
	encoded, err := xml.MarshalIndent(suite, "", "  ")
	if err == nil {
		_, err = fmt.Fprintf(w, "%s%s\n", xml.Header, encoded)
	}
	return err
}
