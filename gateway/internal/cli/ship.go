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

// casesSuffix, in place of .py, names the cases that go with a file.
const casesSuffix = ".cases.jsonl"

// shipment is one file on its way to a release.
type shipment struct {
	path    string
	push    pushFlags
	eval    evalFlags
	publish contracts.PublishRequest
}

func (a *app) ship() *cobra.Command {
	var s shipment
	var command *cobra.Command
	command = a.command(
		"ship FILE|DIR",
		"Push a file or each in a folder, evaluate it, and publish it if it is accepted",
		func(ctx context.Context, args []string) error {
			s.path = args[0]
			if info, err := os.Stat(s.path); err == nil && info.IsDir() {
				return a.shipFolder(ctx, command, s)
			}
			if err := s.read(a); err != nil {
				return err
			}
			judged, err := a.deliver(ctx, s)
			if err != nil {
				return err
			}
			defer a.hintRejected(ctx, judged)
			return a.print(judged, func() {
				if a.explain(judged); judged.Release != nil {
					a.sayCurrent(*judged.Release)
				}
			})
		},
	)
	s.push.register(command)
	s.eval.register(command)
	allowBreaking(command, &s.publish)
	return command
}

func siblingCases(path string) string {
	return strings.TrimSuffix(path, filepath.Ext(path)) + casesSuffix
}

// read chooses the cases, and reads all the local files.
func (s *shipment) read(a *app) error {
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

// deliver evaluates a shipment that has been read, and publishes it if it is accepted.
func (a *app) deliver(ctx context.Context, s shipment) (judgement, error) {
	if err := a.permit(ctx, &s.push); err != nil {
		return judgement{}, err
	}
	s.eval.request.Tool, s.eval.request.Push = s.push.name, &s.push.request
	judged, err := a.judge(ctx, s.eval)
	if errors.Is(err, contracts.InvalidCases) && s.eval.request.Doctests {
		err = fmt.Errorf(
			"%w (ship takes cases from the file named with --cases FILE, else from %s, else from the function's doctests)",
			err,
			siblingCases(s.path),
		)
	}
	if err != nil {
		return judgement{}, err
	}
	a.noteGranted(ctx, s.push)
	switch {
	case !s.eval.request.Doctests:
	case judged.Doctests > 0:
		a.note(
			"there is no %s, so ship took %s from %s",
			siblingCases(s.path),
			count(judged.Doctests, "doctest"),
			s.path,
		)
	default:
		a.note(
			"there is no %s and no doctest to take, so ship used the cases that %s holds",
			siblingCases(s.path),
			judged.Tool,
		)
	}
	err = a.publishIfAccepted(ctx, &judged, s.publish)
	return judged, err
}

func (a *app) publishIfAccepted(ctx context.Context, judged *judgement, request contracts.PublishRequest) error {
	if judged.Verdict != contracts.VerdictAccepted {
		return nil
	}
	request.Decision = judged.ID
	published, err := a.client.Publish(ctx, judged.Tool, request)
	if err == nil {
		judged.Release = &published
	}
	return contracts.Wrap(err, "decision "+judged.ID+" accepted the candidate, but publishing it failed")
}
