package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"strings"

	"github.com/qilbee-tools/platform/conformance/internal/programs"
	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/strictjson"
	"github.com/qilbee-tools/platform/gateway/client"
)

// task is one row of the data set.
type task struct {
	Name       string          `json:"name"`
	Function   string          `json:"function"`
	Buggy      string          `json:"buggy"`
	Fixed      string          `json:"fixed"`
	BuggyHangs bool            `json:"buggy_hangs"`
	Cases      json.RawMessage `json:"cases"`
}

type humanEvalFix struct {
	bin    programs.Bin
	server client.Config
	work   string
	// extension gives the sources their language.
	extension string

	rejected, unparsed, hangs, stopped, released, cases, answered, faults atomic.Int64
}

func (h *humanEvalFix) run(ctx context.Context, path string) error {
	tasks, err := readLines[task](path)
	if err != nil {
		return err
	}
	start := time.Now()
	var group errgroup.Group
	group.SetLimit(2)
	for i, t := range tasks {
		group.Go(func() error {
			if err := h.check(ctx, t); err != nil && ctx.Err() == nil {
				h.faults.Add(1)
				fmt.Printf("FAIL %s: %v\n", t.Name, err)
			}
			if (i+1)%20 == 0 {
				fmt.Fprintf(os.Stderr, "HumanEvalFix: %d of %d tools\n", i+1, len(tasks))
			}
			return ctx.Err()
		})
	}
	err = group.Wait()
	fmt.Printf("HumanEvalFix, %d %s tools in %v:\n", len(tasks), h.extension, time.Since(start).Round(time.Second))
	fmt.Printf("  buggy versions rejected: %d (of the %d that hang, %d were stopped at a limit)\n",
		h.rejected.Load(), h.hangs.Load(), h.stopped.Load())
	fmt.Printf("  of those, refused for a syntax error: %d\n", h.unparsed.Load())
	fmt.Printf("  fixed versions released: %d\n", h.released.Load())
	fmt.Printf("  cases answered correctly by call: %d of %d\n", h.answered.Load(), h.cases.Load())
	if err == nil && (h.faults.Load() > 0 || len(tasks) == 0) {
		err = fmt.Errorf("%d of %d tools went wrong", h.faults.Load(), len(tasks))
	}
	return err
}

func (h *humanEvalFix) check(ctx context.Context, t task) error {
	var cases []contracts.Case
	if err := strictjson.Unmarshal(t.Cases, &cases); err != nil {
		return err
	}
	h.cases.Add(int64(len(cases)))
	if err := errors.Join(h.reject(ctx, t), h.release(ctx, t)); err != nil {
		return err
	}
	var wrong error
	for i, c := range cases {
		var receipt contracts.Receipt
		err := h.qilbee(ctx, 0, &receipt, c.Input, "call", t.Name, "-")
		if err == nil && !sameValue(receipt.Output, c.Expected) {
			err = fmt.Errorf("got %s, want %s", receipt.Output, c.Expected)
		}
		if err != nil {
			wrong = errors.Join(wrong, fmt.Errorf("case %d: %w", i+1, err))
			continue
		}
		h.answered.Add(1)
	}
	return wrong
}

type shipResult struct {
	Verdict  contracts.Verdict      `json:"verdict"`
	Failures []contracts.CaseReport `json:"failures"`
	Release  *contracts.Release     `json:"release"`
	Refusal  struct {
		Code    contracts.Code `json:"code"`
		Message string         `json:"message"`
	} `json:"error"`
}

func (h *humanEvalFix) reject(ctx context.Context, t task) error {
	shipped, err := h.ship(ctx, t, t.Buggy, 1)
	if shipped.Refusal.Code == contracts.InvalidSource && strings.Contains(shipped.Refusal.Message, "SyntaxError") {
		h.unparsed.Add(1)
		h.rejected.Add(1)
		return nil
	}
	if err != nil || shipped.Verdict != contracts.VerdictRejected || len(shipped.Failures) == 0 {
		return errors.Join(fmt.Errorf("the buggy version is %q", shipped.Verdict), err)
	}
	h.rejected.Add(1)
	if !t.BuggyHangs {
		return nil
	}
	h.hangs.Add(1)
	// A loop that grows a value meets the memory limit before the time limit.
	if !slices.ContainsFunc(shipped.Failures, func(r contracts.CaseReport) bool {
		return r.Actual != nil && r.Actual.Error != nil &&
			(r.Actual.Error.Code == contracts.FailTimeout || r.Actual.Error.Code == contracts.FailMemoryLimit)
	}) {
		return errors.New("the buggy version hangs, and no case was stopped at a limit")
	}
	h.stopped.Add(1)
	return nil
}

func (h *humanEvalFix) release(ctx context.Context, t task) error {
	shipped, err := h.ship(ctx, t, t.Fixed, 0)
	if err != nil || shipped.Release == nil || shipped.Release.Number != 1 {
		return errors.Join(errors.New("the fixed version is not release 1"), err)
	}
	h.released.Add(1)
	return nil
}

func (h *humanEvalFix) ship(ctx context.Context, t task, source string, wantStatus int) (shipResult, error) {
	var shipped shipResult
	file := filepath.Join(h.work, t.Name+h.extension)
	if err := os.WriteFile(file, []byte(source), 0o600); err != nil {
		return shipped, err
	}
	err := h.qilbee(ctx, wantStatus, &shipped, t.Cases, "ship", file, "--function", t.Function, "--cases", "-")
	return shipped, err
}

func (h *humanEvalFix) qilbee(ctx context.Context, wantStatus int, into any, stdin []byte, args ...string) error {
	result, err := h.bin.Qilbee(ctx, h.server, stdin, append(args, "--json")...)
	if err == nil && result.Status != wantStatus {
		err = fmt.Errorf("qilbee %s exited with status %d: %.500s", args[0], result.Status, result.Stdout)
	}
	return errors.Join(err, strictjson.Unmarshal(result.Stdout, into))
}

// sameValue does not use the product's own comparison, which is under test.
// Equal text settles integers that a float64 could not tell apart.
func sameValue(got, want json.RawMessage) bool {
	var compact bytes.Buffer
	if json.Compact(&compact, want) == nil && bytes.Equal(compact.Bytes(), got) {
		return true
	}
	var a, b any
	return json.Unmarshal(got, &a) == nil && json.Unmarshal(want, &b) == nil && reflect.DeepEqual(a, b) &&
		!longInteger.Match(want)
}

var longInteger = regexp.MustCompile(`(^|[^.\d])\d{16}`)
