package main

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"github.com/spf13/pflag"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor/identity"
	"github.com/qilbee-tools/platform/gateway/client"
	"github.com/qilbee-tools/platform/internal/wait"
	"github.com/qilbee-tools/platform/refserver/config"
)

const (
	// rejoinInterval is how often an executor joins again, in case a restore has lost its record.
	rejoinInterval = 30 * time.Second
	// A failed join is repeated after a pause that doubles, up to longestPause.
	firstPause, longestPause = time.Second, 8 * time.Second
	// forbiddenPause is longer, since such a refusal is audited, and lasts until an operator acts.
	forbiddenPause = time.Minute
)

// joiner keeps an executor joined to a platform.
type joiner struct {
	url, tokenFile, caFile string

	dir       identity.Dir
	retention time.Duration
	client    *client.Client
	joined    atomic.Bool
}

func (j *joiner) addFlags(flags *pflag.FlagSet) {
	flags.StringVar(&j.url, "join", "", "register with the platform at this `URL`, which must have the api role")
	flags.StringVar(&j.tokenFile, "join-token-file", "", "the `file` with its pod's token, for --join")
	flags.StringVar(&j.caFile, "join-ca-file", "", "a `file` of the authorities to trust for --join")
}

// prepare checks the flags, and sends nothing.
func (j *joiner) prepare(dir identity.Dir, retention time.Duration) (err error) {
	switch {
	case j.url == "" && j.tokenFile == "" && j.caFile == "":
		return nil
	case j.url == "" || j.tokenFile == "":
		return errors.New("joining needs both --join and --join-token-file")
	}
	if err := config.CheckSecureURL("--join", j.url); err != nil {
		return err
	}
	j.dir, j.retention = dir, retention
	j.client, err = client.New(client.Config{URL: j.url, CAFile: j.caFile, Patience: time.Nanosecond})
	return err
}

// pending reports whether the executor is to join, and has not yet.
func (j *joiner) pending() bool { return j.client != nil && !j.joined.Load() }

// run joins until ctx ends. It logs each change of outcome.
func (j *joiner) run(ctx context.Context) {
	logged, pause := "", firstPause
	for j.client != nil {
		credential, _ := j.dir.Credential()
		status, err := j.join(ctx)
		switch {
		case ctx.Err() != nil:
			return
		case err != nil:
			if err.Error() != logged {
				slog.WarnContext(ctx, "cannot join, and will try again", "url", j.url, "error", err)
			}
			if errors.Is(err, contracts.Forbidden) {
				pause = forbiddenPause
			}
			wait.Sleep(ctx, pause)
			logged, pause = err.Error(), min(2*pause, longestPause)
			continue
		case status.Name != logged:
			slog.InfoContext(ctx, "joined", "executor", status.Name, "state", status.State)
		}
		j.joined.Store(true)
		logged, pause = status.Name, firstPause
		// A new credential must reach the servers before the old one is dropped.
		_, _ = wait.Poll(ctx, rejoinInterval, time.Second, func() (_ struct{}, rotated bool, err error) {
			newest, _ := j.dir.Credential()
			return struct{}{}, newest != credential, nil
		})
	}
}

// join reads the token each time, since Kubernetes replaces it.
func (j *joiner) join(ctx context.Context) (none contracts.ExecutorStatus, err error) {
	content, err := os.ReadFile(j.tokenFile)
	if err != nil {
		return none, err
	}
	key, err := j.dir.Key()
	if err != nil {
		return none, err
	}
	request := contracts.JoinRequest{RetentionMS: max(1, j.retention.Milliseconds())}
	if request.Credential, err = j.dir.Credential(); err != nil {
		return none, err
	}
	token := strings.TrimSpace(string(content))
	return j.client.JoinExecutor(ctx, token, request.Signed(key, token))
}
