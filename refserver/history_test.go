package refserver_test

import (
	"context"
	"math/rand/v2"
	"strconv"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/executor"
	"github.com/qilbee-tools/platform/gateway/client"
	"github.com/qilbee-tools/platform/qilbee/quota"
	"github.com/qilbee-tools/platform/refserver"
	"github.com/qilbee-tools/platform/refserver/qilbeetest"
)

// echo is a runner whose tools return their input, so that a long history takes no sandbox.
type echo struct{}

func (echo) Runtime() contracts.Runtime {
	return contracts.Runtime{Name: "echo", Digest: digest.Bytes(nil)}
}

func (echo) Check(contracts.ProfileSpec) error { return nil }

func (echo) Describe(context.Context, executor.DescribeRequest) (executor.Description, error) {
	return executor.Description{
		Signature: contracts.Signature{Function: "run", InputSchema: []byte(`{}`), OutputSchema: []byte(`{}`)},
	}, nil
}

func (echo) Call(_ context.Context, call executor.Call) (executor.Execution, error) {
	return executor.Execution{
		Result: contracts.Result{Output: call.Input},
		Usage:  contracts.Usage{WallMS: new(int64(3)), CPUMS: new(int64(2)), MaxRSSBytes: new(int64(9 << 20))},
	}, nil
}

var unlimited = quota.Limits{Rate: 1e6}

// startEcho runs a platform that has the tool f.
func startEcho(tb testing.TB, config refserver.Config) *qilbeetest.Server {
	config.Limits = unlimited
	s := qilbeetest.Start(tb, qilbeetest.Options{Config: config, Runner: echo{}})
	shipEcho(tb, s.Client)
	return s
}

func shipEcho(tb testing.TB, c *client.Client) {
	qilbeetest.Ship(tb, c, "f", "echo", `{"input": {"n": 1}, "expected": {"n": 1}}`)
}

// makeCalls calls f under random IDs, whose order is not that of the feed.
func makeCalls(tb testing.TB, c *client.Client, calls int) {
	group, ctx := errgroup.WithContext(tb.Context())
	group.SetLimit(32)
	for n := 0; n < calls && ctx.Err() == nil; n++ {
		group.Go(func() error {
			_, err := c.Call(ctx, strconv.FormatUint(rand.Uint64(), 16), callOfF(n))
			return err
		})
	}
	if err := group.Wait(); err != nil {
		tb.Fatal(err)
	}
}
