package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/gateway/client"
)

const megabyte = 1_000_000

// rowsTool echoes as many rows as keep its input within a size.
func rowsTool(size int) tool {
	const spare = 200 // for one more row, and for what surrounds them
	rows := []byte("[")
	for i := 0; len(rows)+spare < size; i++ {
		if i > 0 {
			rows = append(rows, ',')
		}
		rows = fmt.Appendf(rows, `{"active":%t,"city":"Springfield","id":%d,"name":"Customer %[2]d","total":%d.25}`,
			i%3 == 0, i, i%1000)
	}
	return tool{name: "echo", factor: 1, rows: append(rows, ']'), push: contracts.PushRequest{
		Source: `def echo(n: int, rows: list[dict]) -> dict:
    return {"n": n, "rows": rows}
`,
	}}
}

// payload compares an echo of rows with what Python alone needs to parse and write them.
func (b *bench) payload(ctx context.Context) error {
	s, err := b.startServer(ctx)
	if err != nil {
		return err
	}
	if err := rowsTool(0).ship(ctx, s.client); err != nil {
		return err
	}
	t := rowsTool(megabyte)
	python, _, err := b.startParser(ctx, t)
	if err != nil {
		return err
	}
	qilbee := s.party("Qilbee", t.calls(s.client))
	return b.compare(ctx, b.turn/2, comparison{"payload, p50 of a 1 MB echo", p50, qilbee, python, atMost(3)})
}

// parserScript is given a message, and then parses and writes it again for each further line.
const parserScript = `import json, sys
print(True, flush=True)
message = sys.stdin.buffer.readline().rstrip()
for _ in sys.stdin.buffer:
    print(json.dumps(json.loads(message), separators=(",", ":")).encode() == message, flush=True)
`

// startParser starts a Python that stays warm, and holds the tool's input already.
// Its growth is how far its peak memory has risen since before it had that.
func (b *bench) startParser(ctx context.Context, t tool) (_ party, growth func() (float64, error), _ error) {
	cmd := exec.CommandContext(ctx, interpreter(ctx), "-S", "-c", parserScript)
	cmd.Stderr = os.Stderr
	stdin, errIn := cmd.StdinPipe()
	stdout, errOut := cmd.StdoutPipe()
	if err := errors.Join(errIn, errOut); err != nil {
		return party{}, nil, err
	}
	if err := cmd.Start(); err != nil {
		return party{}, nil, err
	}
	b.afterGroup(func() error { return errors.Join(stdin.Close(), cmd.Wait()) })
	answers := bufio.NewScanner(stdout)
	check := func() error {
		if !answers.Scan() || answers.Text() != "True" {
			return errors.New("the rows did not come back from Python")
		}
		return nil
	}
	if err := check(); err != nil {
		return party{}, nil, err
	}
	growth, err := watchPeak(cmd.Process.Pid)
	if err != nil {
		return party{}, nil, err
	}
	_, err = fmt.Fprintf(stdin, "%s\n", t.json(newQuestion()))
	return party{name: "Python's json", do: func(context.Context) error {
		if _, err := io.WriteString(stdin, "\n"); err != nil {
			return err
		}
		return check()
	}}, growth, err
}

// watchPeak returns a function that gives a process's peak memory, less what it holds now.
func watchPeak(pid int) (growth func() (float64, error), err error) {
	before, _, err := memoryOf(pid)
	return func() (float64, error) {
		_, peak, err := memoryOf(pid)
		return peak - before, err
	}, err
}

// peak makes one echo of the largest size, on a server that has seen only small ones.
func (b *bench) peak(ctx context.Context) error {
	const size = 16 * mebibyte
	s, err := b.startServer(ctx)
	if err != nil {
		return err
	}
	small, large := rowsTool(0), rowsTool(size)
	if err := small.shipWithRoom(ctx, s.client, size); err != nil {
		return err
	}
	before, err := small.peakOfCall(ctx, s.client)
	if err != nil {
		return err
	}
	server, errServer := watchPeak(s.Cmd.Process.Pid)
	executor, errExecutor := watchPeak(s.executor)
	python, alone, errPython := b.startParser(ctx, large)
	if err := errors.Join(errServer, errExecutor, errPython); err != nil {
		return err
	}
	after, err := large.peakOfCall(ctx, s.client)
	if err != nil {
		return err
	}
	if err := inOrder(ctx, s.db.catchUp, python.do); err != nil {
		return err
	}
	for _, process := range []struct {
		name   string
		growth func() (float64, error)
		target target
	}{
		{"the server", server, under(6)},
		{"the executor", executor, under(6)},
		{"the tool", func() (float64, error) { return after - before, nil }, under(6)},
		{python.name + " alone", alone, target{}},
	} {
		growth, err := process.growth()
		if err != nil {
			return err
		}
		b.judge("peak, growth of "+process.name+" against a 16 MiB echo", process.target, "times", growth/size)
	}
	return nil
}

// shipWithRoom ships the tool under a profile that allows inputs and outputs of a size.
func (t tool) shipWithRoom(ctx context.Context, c *client.Client, size int) error {
	profiles, err := client.Collect(c.Profiles(ctx))
	if err != nil {
		return err
	}
	spec := profiles[0].Spec // dev starts with one
	spec.Limits.InputBytes, spec.Limits.OutputBytes = size, size
	t.push.Profile, t.push.Grant = "large", true
	if _, err := c.CreateProfile(ctx, t.push.Profile, contracts.ProfileRequest{Spec: spec}); err != nil {
		return err
	}
	return t.ship(ctx, c)
}

// peakOfCall is the peak memory in a new call's receipt.
func (t tool) peakOfCall(ctx context.Context, c *client.Client) (float64, error) {
	id, question := newID(), newQuestion()
	receipt, err := c.Call(ctx, id, t.request(question))
	if err != nil {
		return 0, err
	}
	if err := t.checkReceipt(id, question, receipt); err != nil {
		return 0, err
	}
	if receipt.Usage.MaxRSSBytes == nil {
		return 0, fmt.Errorf("the receipt of %s has no peak memory", id)
	}
	return float64(*receipt.Usage.MaxRSSBytes), nil
}
