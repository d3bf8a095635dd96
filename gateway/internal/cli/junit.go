package cli

import (
	"context"
	"encoding/xml"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/gateway/client"
	"github.com/qilbee-tools/platform/internal/plaintext"
	"github.com/qilbee-tools/platform/qilbee/language"
)

type junitCounts struct {
	Tests    int `xml:"tests,attr"`
	Failures int `xml:"failures,attr"`
	Errors   int `xml:"errors,attr"`
	Skipped  int `xml:"skipped,attr"`
}

type junitReport struct {
	XMLName xml.Name `xml:"testsuites"`
	junitCounts
	Suites []junitSuite `xml:"testsuite"`
}

// junitSuite is one tool: a test for each visible case, and a last one for the outcome of its ship.
type junitSuite struct {
	Name string `xml:"name,attr"`
	junitCounts
	Cases []junitCase `xml:"testcase"`
}

type junitCase struct {
	Name    string       `xml:"name,attr"`
	Class   string       `xml:"classname,attr"`
	File    string       `xml:"file,attr"`
	Seconds float64      `xml:"time,attr"`
	Failure *junitDetail `xml:"failure"`
	Error   *junitDetail `xml:"error"`
	Skipped *junitDetail `xml:"skipped"`
}

type junitDetail struct {
	Message string `xml:"message,attr"`
	Text    string `xml:",chardata"`
}

func (c *junitCounts) add(test junitCase) {
	c.Tests++
	switch {
	case test.Failure != nil:
		c.Failures++
	case test.Error != nil:
		c.Errors++
	case test.Skipped != nil:
		c.Skipped++
	}
}

// checkReportPath refuses a path before anything is shipped. In "--junit tool.py tools", the value was left out.
func checkReportPath(path string) error {
	if path == "" {
		return nil
	}
	if info, err := os.Stat(path); path == "-" || (err == nil && info.IsDir()) || isSourceOrCases(path) {
		return fmt.Errorf("--junit needs a file to write, like report.xml, and %s is not one", path)
	}
	return contracts.Wrap(os.MkdirAll(filepath.Dir(path), 0o750), "--junit")
}

func isSourceOrCases(path string) bool {
	_, isSource := language.OfFile(path)
	return isSource || strings.HasSuffix(path, casesSuffix)
}

// writeJUnit reports on standard error alone, since the result has been printed. refusal is of the whole ship.
func (r *shipRun) writeJUnit(ctx context.Context, path, shipped string, refusal error) {
	results := r.done
	if len(results) == 0 && refusal != nil {
		results = []shipResult{{File: shipped, err: refusal}}
	}
	var report junitReport
	for _, result := range results {
		suite := r.junitSuite(ctx, result)
		for _, test := range suite.Cases {
			suite.add(test)
			report.add(test)
		}
		report.Suites = append(report.Suites, suite)
	}
	text, err := xml.MarshalIndent(report, "", "  ")
	if err == nil {
		err = os.WriteFile(path, []byte(xml.Header+string(text)+"\n"), 0o644) //nolint:gosec // another step reads it
	}
	if err != nil {
		r.status = max(r.status, exitRefused)
		r.note("qilbee: the JUnit report was not written: %v", err)
	}
}

func (a *app) junitSuite(ctx context.Context, result shipResult) junitSuite {
	file := plaintext.Escape(filepath.ToSlash(result.File))
	suite := junitSuite{Name: result.Tool}
	if suite.Name == "" {
		suite.Name = file
	}
	for _, report := range a.caseReports(ctx, result) {
		test := junitCaseOf(report)
		test.Class, test.File = suite.Name, file
		suite.Cases = append(suite.Cases, test)
	}
	outcome, summary := junitCase{Name: "ship", Class: suite.Name, File: file}, plaintext.Escape(result.summary())
	var changes strings.Builder
	(&app{out: plainText{&changes}}).explainRefusedChanges(result.err)
	detail := &junitDetail{Message: oneLine(summary), Text: changes.String() + summary}
	switch status := result.status(); {
	case status == exitFailed:
		outcome.Failure = detail
	case status != exitDone:
		outcome.Error = detail
	case result.LeftOut != "" || (result.DryRun != nil && result.DryRun.Outcome == contracts.DryRunSkipped):
		outcome.Skipped = detail
	}
	suite.Cases = append(suite.Cases, outcome)
	return suite
}

func (a *app) caseReports(ctx context.Context, result shipResult) []contracts.CaseReport {
	switch {
	case result.DryRun != nil:
		return result.DryRun.Results
	case result.evaluationReport == nil:
		return nil
	}
	reports, err := client.Collect(a.client.Cases(ctx, result.ID, false))
	if err != nil {
		a.note("the JUnit report lacks the cases that %s passed: %v", result.Tool, err)
		return result.Failures
	}
	return reports
}

func junitCaseOf(report contracts.CaseReport) junitCase {
	test := junitCase{Name: fmt.Sprintf("case %d", report.Number)}
	if report.Case.ID != "" {
		test.Name = plaintext.Escape(report.Case.ID)
	}
	if wall := report.Candidate.Usage.WallMS; wall != nil {
		test.Seconds = float64(*wall) / 1000
	}
	var text strings.Builder
	(&app{out: plainText{&text}}).explainCases([]contracts.CaseReport{report})
	switch report.Candidate.Grade {
	case contracts.GradePassed:
	case contracts.GradeFailed:
		test.Failure = &junitDetail{"the case failed", strings.TrimSpace(text.String())}
	default:
		test.Error = &junitDetail{"the case has no known outcome", strings.TrimSpace(text.String())}
	}
	return test
}
