package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/decision"
	"github.com/qilbee-tools/platform/qilbee/language"
)

// casesSuffix, in place of a source file's extension, names the cases that go with it.
const casesSuffix = ".cases.jsonl"

var (
	// oneToolFlags do not go with --all, and oneFileFlags not with a folder.
	oneToolFlags = []string{"name", "function", "command", "description", "input-schema", "output-schema"}
	oneFileFlags = slices.Concat(oneToolFlags, []string{"cases", "profile", "allow-host", "live-eval"}, secretFlagNames)
)

// shipFlags are all that ship needs for one file.
type shipFlags struct {
	path        string
	all, dryRun bool
	push        pushFlags
	eval        evalFlags
	publish     publishFlags
}

func (a *app) ship() *cobra.Command {
	var s shipFlags
	var junit string
	cmd := newCommand("ship FILE|DIR", "Push, evaluate and, if accepted, publish a file or each tool in a folder")
	s.push.register(cmd)
	s.eval.register(cmd)
	s.publish.register(cmd)
	flags := cmd.Flags()
	flags.BoolVar(&s.all, "all", false, "ship every tool that a file marks, or with no marks, every public function")
	flags.BoolVar(&s.dryRun, "dry-run", false, "run the visible cases, never live, and change nothing")
	flags.BoolVar(&s.publish.AllowUndo, "allow-undo", false, "release even code that the tool was rolled back from")
	flags.StringVar(&junit, "junit", "", "also write a JUnit XML report to this `file`")
	return a.withClient(cmd, func(ctx context.Context, args []string) error {
		s.path = args[0]
		if err := checkReportPath(junit); err != nil {
			return err
		}
		run := &shipRun{app: a}
		err := run.ship(ctx, cmd, s)
		if junit != "" {
			run.writeJUnit(ctx, junit, s.path, err)
		}
		return err
	})
}

func (r *shipRun) ship(ctx context.Context, cmd *cobra.Command, s shipFlags) error {
	if info, err := os.Stat(s.path); err == nil && info.IsDir() {
		if i := slices.IndexFunc(oneFileFlags, cmd.Flags().Changed); i >= 0 {
			return fmt.Errorf("--%s is for one file, and %s is a folder: ship that file on its own",
				oneFileFlags[i], s.path)
		}
		return r.shipFolder(ctx, s)
	}
	if !s.all {
		return r.shipAlone(ctx, s)
	}
	if i := slices.IndexFunc(oneToolFlags, cmd.Flags().Changed); i >= 0 {
		return fmt.Errorf("--%s is for one tool, so it does not go with --all", oneToolFlags[i])
	}
	if err := s.readFiles(r.app); err != nil {
		return err
	}
	if err := r.shipShared(ctx, s); err != nil {
		return err
	}
	return r.printAll(s.dryRun)
}

// shipAlone ships one tool, and explains the outcome in full.
func (r *shipRun) shipAlone(ctx context.Context, s shipFlags) error {
	if err := s.readFiles(r.app); err != nil {
		return err
	}
	if err := s.chooseOneTool(); err != nil {
		return err
	}
	result := r.shipTool(ctx, s)
	r.done, r.status = append(r.done, result), result.status()
	switch {
	case result.err != nil:
		return result.err
	case s.dryRun:
		return r.print(result.DryRun, func() { r.explainDryRun(result) })
	}
	evaluated := *result.evaluationReport
	defer r.hintRejected(ctx, evaluated)
	return r.print(evaluated, func() {
		r.explainDecision(evaluated)
		r.sayRollout(evaluated.rollout)
	})
}

func siblingCases(path string) string {
	return strings.TrimSuffix(path, filepath.Ext(path)) + casesSuffix
}

// readFiles chooses the file of cases, and reads all the local files.
func (s *shipFlags) readFiles(a *app) (err error) {
	if err := s.push.readFiles(a, s.path); err != nil {
		return err
	}
	if s.eval.cases == "" && hasSiblingCases(s.path) {
		s.eval.cases = siblingCases(s.path)
		a.note("using the cases in %s", s.eval.cases)
	}
	if s.eval.cases != "" {
		s.eval.file, err = a.readSharedCases(s.eval.cases)
	}
	return err
}

// chooseOneTool makes a file that has been read one tool: the one that the flags, or else its name, say.
func (s *shipFlags) chooseOneTool() error {
	if err := s.push.checkName(); err != nil {
		return err
	}
	if shared := s.eval.file; shared.tools != nil {
		s.eval.file = shared.of(s.push.nameIn(shared))
		if len(s.eval.file.cases) == 0 {
			return contracts.InvalidCases.Errorf("%s has cases for %s, and none for %s: give --all, or --name with one",
				shared.path, commas(shared.toolNames()), s.push.name)
		}
		s.push.share()
	}
	s.eval.request.Cases, s.eval.request.Doctests = s.eval.file.cases, s.eval.cases == ""
	return nil
}

// complete fills in the request for an evaluation, or for a dry run.
func (s *shipFlags) complete(ctx context.Context, a *app) error {
	if err := a.announceModules(ctx, &s.push); err != nil {
		return err
	}
	request := &s.eval.request
	request.Tool, request.Push, request.KeepRollbacks = s.push.name, &s.push.request, !s.publish.AllowUndo
	return a.markGrants(ctx, &s.push)
}

// shipFile evaluates a file that has been read, and publishes it if it is accepted.
func (a *app) shipFile(ctx context.Context, s shipFlags) (evaluationReport, error) {
	if err := s.complete(ctx, a); err != nil {
		return evaluationReport{}, err
	}
	// The flag holds for this evaluation alone, so a ship that ends in no release leaves the policy as it was.
	_, live, err := a.policyToMakeLive(ctx, s.push)
	if err != nil {
		return evaluationReport{}, err
	}
	s.eval.request.LiveEval = live
	evaluated, err := a.evaluate(ctx, s.eval)
	if err != nil {
		return evaluationReport{}, s.explainNoCases(s.push.explain(err))
	}
	a.noteGranted(ctx, s.push)
	a.noteCases(s, evaluated.Cases, evaluated.Doctests)
	err = a.rollOut(ctx, &evaluated, s.publish)
	// Keeping it is a change of policy, which would end a canary.
	if evaluated.Release != nil && live {
		err = a.keepLiveEval(ctx, s.push)
	}
	return evaluated, err
}

func (s *shipFlags) explainNoCases(err error) error {
	switch {
	case !errors.Is(err, contracts.InvalidCases) || !s.eval.request.Doctests:
		return err
	case s.eval.cases != "":
		return fmt.Errorf(`%w (no case in %s has "tool": %q)`, err, s.eval.cases, s.push.name)
	}
	places := "the file named with --cases FILE, else from " + siblingCases(s.path)
	if language.ForFile(s.path).HasDoctests() {
		places += ", else from the function's doctests"
	}
	return fmt.Errorf("%w (ship takes cases from %s)", err, places)
}

// noteCases says where the visible cases came from, if that was not only from a file of cases.
func (a *app) noteCases(s shipFlags, visible, doctests int) {
	tool, given, source := s.push.name, doctests, s.path
	lacking := "there is no " + siblingCases(s.path)
	if s.eval.cases != "" {
		lacking = fmt.Sprintf("there is no case for %s in %s", tool, s.eval.cases)
	}
	switch {
	case !s.eval.request.Doctests:
		distinct, _ := decision.Extend(nil, s.eval.request.Cases, false, decision.AnyInput) // the server took them
		given, source = len(distinct), s.eval.cases
	case doctests > 0:
		a.note("%s, so ship took %s from %s", lacking, count(doctests, "doctest"), s.path)
	default:
		if language.ForFile(s.path).HasDoctests() {
			lacking += " and no doctest to take"
		}
		a.note("%s, so ship used the cases that %s holds", lacking, tool)
		return
	}
	if visible > given {
		a.note("%s also holds %s that %s does not have. qilbee suite show %[1]s prints all that it holds, and "+
			"ship --replace-cases keeps only the file's (it needs policy_admin)", tool, count(visible-given, "case"), source)
	}
}

func (a *app) publishIfAccepted(
	ctx context.Context, evaluated *evaluationReport, request contracts.PublishRequest,
) error {
	return a.rollOut(ctx, evaluated, publishFlags{PublishRequest: request})
}

// rollOut publishes a candidate as the flags say, if it was accepted.
func (a *app) rollOut(ctx context.Context, evaluated *evaluationReport, flags publishFlags) error {
	if evaluated.Verdict != contracts.VerdictAccepted {
		return nil
	}
	if d := evaluated.Disposition; evaluated.Declined() { // a key without publish would not be told
		return contracts.DecisionNotAccepted.Errorf("%s declined decision %s: %.500q", d.By, evaluated.ID, d.Reason)
	}
	flags.Decision = evaluated.ID
	// Asking first keeps a proposer's ordinary work from filling the audit log with refusals.
	if me, err := a.client.Me(ctx); err == nil && !me.Can(contracts.CanPublish) {
		return a.leaveForReview(evaluated.Evaluation, flags)
	}
	made, err := a.publishDecision(ctx, evaluated.Tool, flags)
	evaluated.rollout = made
	if made.serves() {
		evaluated.Disposition = nil // it was read before this
	}
	err = contracts.Wrap(err, "decision "+evaluated.ID+" accepted the candidate, but publishing it failed")
	return a.adviseOnChanges(err, flags.command(evaluated.Tool))
}
