package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/qilbee-tools/platform/contracts"
)

// casesSuffix, in place of a source file's extension, names the cases that go with it.
const casesSuffix = ".cases.jsonl"

// shipFlags are all that ship needs for one file.
type shipFlags struct {
	path    string
	push    pushFlags
	eval    evalFlags
	publish contracts.PublishRequest
}

func (a *app) ship() *cobra.Command {
	var s shipFlags
	cmd := newCommand("ship FILE|DIR", "Push, evaluate and, if accepted, publish a file or each tool in a folder")
	s.push.register(cmd)
	s.eval.register(cmd)
	addAllowBreaking(cmd, &s.publish)
	return a.withClient(cmd, func(ctx context.Context, args []string) error {
		s.path = args[0]
		if info, err := os.Stat(s.path); err == nil && info.IsDir() {
			return a.shipFolder(ctx, cmd, s)
		}
		if err := s.read(a); err != nil {
			return err
		}
		evaluated, err := a.shipFile(ctx, s)
		if err != nil {
			return err
		}
		defer a.hintRejected(ctx, evaluated)
		return a.print(evaluated, func() {
			a.explainDecision(evaluated)
			if evaluated.Release != nil {
				a.sayCurrent(*evaluated.Release)
			}
		})
	})
}

func siblingCases(path string) string {
	return strings.TrimSuffix(path, filepath.Ext(path)) + casesSuffix
}

// read chooses the cases, and reads all the local files.
func (s *shipFlags) read(a *app) error {
	if err := s.push.read(a, s.path); err != nil {
		return err
	}
	if s.eval.cases == "" {
		if _, err := os.Lstat(siblingCases(s.path)); errors.Is(err, fs.ErrNotExist) {
			s.eval.request.Doctests = true
		} else {
			s.eval.cases = siblingCases(s.path)
			a.note("using the cases in %s", s.eval.cases)
		}
	}
	return s.eval.read(a)
}

// shipFile evaluates a file that has been read, and publishes it if it is accepted.
func (a *app) shipFile(ctx context.Context, s shipFlags) (evaluationReport, error) {
	if err := a.settleModules(ctx, &s.push); err != nil {
		return evaluationReport{}, err
	}
	if err := a.requestGrants(ctx, &s.push); err != nil {
		return evaluationReport{}, err
	}
	s.eval.request.Tool, s.eval.request.Push = s.push.name, &s.push.request
	evaluated, err := a.evaluate(ctx, s.eval)
	if errors.Is(err, contracts.InvalidCases) && s.eval.request.Doctests {
		err = fmt.Errorf("%w (ship takes cases from the file named with --cases FILE, else from %s, "+
			"else from the function's doctests)", err, siblingCases(s.path))
	}
	if err != nil {
		return evaluationReport{}, err
	}
	a.noteGranted(ctx, s.push)
	switch {
	case !s.eval.request.Doctests:
	case evaluated.Doctests > 0:
		a.note("there is no %s, so ship took %s from %s",
			siblingCases(s.path), count(evaluated.Doctests, "doctest"), s.path)
	default:
		a.note("there is no %s and no doctest to take, so ship used the cases that %s holds",
			siblingCases(s.path), evaluated.Tool)
	}
	err = a.publishIfAccepted(ctx, &evaluated, s.publish)
	return evaluated, err
}

func (a *app) publishIfAccepted(
	ctx context.Context, evaluated *evaluationReport, request contracts.PublishRequest,
) error {
	if evaluated.Verdict != contracts.VerdictAccepted {
		return nil
	}
	request.Decision = evaluated.ID
	published, err := a.client.Publish(ctx, evaluated.Tool, request)
	if err == nil {
		evaluated.Release = &published
	}
	return contracts.Wrap(err, "decision "+evaluated.ID+" accepted the candidate, but publishing it failed")
}
