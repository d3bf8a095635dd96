package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/qilbee-tools/platform/conformance/internal/programs"
	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/strictjson"
	"github.com/qilbee-tools/platform/gateway/client"
)

// history is one row of the data set: a reference, its traffic, and revisions that all pass its cases.
type history struct {
	Name      string            `json:"name"`
	Function  string            `json:"function"`
	Released  string            `json:"released"`
	Cases     json.RawMessage   `json:"cases"`
	Traffic   []json.RawMessage `json:"traffic"`
	Revisions []revision        `json:"revisions"`
}

type revision struct {
	Source string `json:"source"`
	Wrong  bool   `json:"wrong"`
	Shown  bool   `json:"shown_by_traffic"`
}

// outcome is a revision's labels, and whether its replay stopped it.
type outcome struct{ wrong, shown, stopped bool }

type revisions struct {
	bin    programs.Bin
	server client.Config
	work   string

	mu sync.Mutex
	// names are those of the revisions, as TOOL/NUMBER.
	names map[outcome][]string
}

func (r *revisions) run(ctx context.Context, path string) error {
	histories, err := readLines[history](path)
	if err != nil {
		return err
	}
	c, err := client.New(r.server)
	if err != nil {
		return err
	}
	r.names = map[outcome][]string{}
	start := time.Now()
	var group errgroup.Group
	group.SetLimit(2)
	for _, h := range histories {
		group.Go(func() error { return contracts.Wrap(r.check(ctx, c, h), h.Name) })
	}
	err = group.Wait()
	fmt.Printf("Revisions of %d tools in %v:\n", len(histories), time.Since(start).Round(time.Second))
	r.report("wrong, and shown by the traffic", true, true)
	r.report("wrong, and not shown", true, false)
	r.report("right", false, false)
	faults := slices.Concat(r.names[outcome{wrong: true, shown: true}], r.names[outcome{stopped: true}])
	if len(faults) > 0 || len(histories) == 0 {
		err = errors.Join(err, fmt.Errorf("replay misjudged these revisions: %s", strings.Join(faults, " ")))
	}
	return err
}

func (r *revisions) report(kind string, wrong, shown bool) {
	stopped, released := r.names[outcome{wrong, shown, true}], r.names[outcome{wrong, shown, false}]
	fmt.Printf("  %s: %d stopped, %d released\n", kind, len(stopped), len(released))
	if wrong && len(released) > 0 {
		fmt.Printf("    released: %s\n", strings.Join(slices.Sorted(slices.Values(released)), " "))
	}
}

// check leaves a right revision released, so that the next one follows a harmless release.
func (r *revisions) check(ctx context.Context, c *client.Client, h history) error {
	h.Name += "_revised" // the other data set has the same names
	if _, err := r.ship(ctx, h, h.Released); err != nil {
		return err
	}
	for _, input := range h.Traffic {
		if _, err := c.Call(ctx, client.NewID(), contracts.CallRequest{Tool: h.Name, Input: input}); err != nil {
			return err
		}
	}
	for i, next := range h.Revisions {
		stopped, err := r.ship(ctx, h, next.Source)
		if err == nil && next.Wrong && !stopped {
			_, err = c.Rollback(ctx, h.Name, client.NewID(), contracts.RollbackRequest{})
		}
		if err != nil {
			return fmt.Errorf("revision %d: %w", i+1, err)
		}
		r.mu.Lock()
		result := outcome{next.Wrong, next.Shown, stopped}
		r.names[result] = append(r.names[result], fmt.Sprintf("%s/%d", h.Function, i+1))
		r.mu.Unlock()
	}
	return nil
}

// ship fails unless the source is released, or is refused for changing answers.
func (r *revisions) ship(ctx context.Context, h history, source string) (stopped bool, _ error) {
	file := filepath.Join(r.work, h.Name+".py")
	if err := os.WriteFile(file, []byte(source), 0o600); err != nil {
		return false, err
	}
	result, err := r.bin.Qilbee(
		ctx,
		r.server,
		h.Cases,
		"ship",
		file,
		"--function",
		h.Function,
		"--cases",
		"-",
		"--json",
	)
	if err != nil || result.Status == 0 {
		return false, err
	}
	var refused struct {
		Error struct {
			Code contracts.Code `json:"code"`
		} `json:"error"`
	}
	if err := strictjson.Unmarshal(
		result.Stdout,
		&refused,
	); err != nil ||
		refused.Error.Code != contracts.AnswersChanged {
		return false, errors.Join(err, fmt.Errorf("ship exited with status %d: %.500s", result.Status, result.Stdout))
	}
	return true, nil
}
