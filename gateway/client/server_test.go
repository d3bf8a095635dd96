package client_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/refserver"
	"github.com/qilbee-tools/platform/refserver/qilbeetest"
)

// A server's refusals come from its router, its middleware, its decoder and its services.
func TestARealServersRefusalsAreRecognized(t *testing.T) {
	s := qilbeetest.StartWithoutExecutor(t, refserver.Config{})
	c, ctx := s.Client, t.Context()
	for name, test := range map[string]struct{ got, want error }{
		"a slash in the path": {errOf(c.Cancel(ctx, "a/b")), contracts.InvalidRequest},
		"a wrong key":         {errOf(s.Connect(t, "wrong", "").Cancel(ctx, id)), contracts.Unauthenticated},
		"a large body":        {errOf(c.Resolve(ctx, id, strings.Repeat("x", 1<<20))), contracts.LimitExceeded},
		"no such call":        {errOf(c.Cancel(ctx, id)), contracts.NotFound},
	} {
		if !errors.Is(test.got, test.want) {
			t.Errorf("%s gave %#v, want %v", name, test.got, test.want)
		}
	}
	if _, err := c.SetRetention(ctx, "operator", contracts.Retention{}); err != nil {
		t.Errorf("an answer whose only field is zero gave %v", err)
	}
}
