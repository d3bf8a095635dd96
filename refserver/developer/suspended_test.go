package developer_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor/sandbox/sandboxtest"
	"github.com/qilbee-tools/platform/refserver"
	"github.com/qilbee-tools/platform/refserver/developer"
	"github.com/qilbee-tools/platform/refserver/qilbeetest"
	"github.com/qilbee-tools/platform/storage"
)

func TestAWorkerWaitsOutASuspensionAndEndsWithADeletion(t *testing.T) {
	t.Parallel()
	ctx, s := t.Context(), qilbeetest.StartWithoutExecutor(t, refserver.Config{})
	check := func(_ any, err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	key, err := s.Client.CreateTenant(ctx, "acme")
	check(key, err)
	check(s.Client.SuspendTenant(ctx, "acme"))

	ready, ended := make(chan struct{}), make(chan error, 1)
	worker := developer.Worker{Client: s.Connect(t, key.Token, ""), Ready: func() { close(ready) }}
	go func() { ended <- worker.Run(ctx) }()
	sandboxtest.Eventually(t, "the worker has been refused", func() bool {
		entries, err := s.Config.Store.Scan(ctx, storage.Query{Kind: "audit", Tenant: "acme", Limit: 99})
		check(entries, err)
		for _, entry := range entries {
			if strings.Contains(string(entry.Value), contracts.SuspendedMessage) {
				return true
			}
		}
		return false
	})
	check(s.Client.ResumeTenant(ctx, "acme"))
	select {
	case <-ready:
	case err := <-ended:
		t.Fatalf("the worker ended with %v", err)
	}

	check(s.Client.DeleteTenant(ctx, "acme"))
	if err := <-ended; !errors.Is(err, contracts.Forbidden) {
		t.Errorf("the worker ended with %v", err)
	}
}
