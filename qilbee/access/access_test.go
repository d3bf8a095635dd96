package access_test

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"path/filepath"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/access"
	"github.com/qilbee-tools/platform/storage"
	"github.com/qilbee-tools/platform/storage/sqlite"
)

// watchedStore keeps every byte that is written, and lets a test move time on.
type watchedStore struct {
	storage.Store
	written []byte
	ahead   time.Duration
}

func (s *watchedStore) Commit(ctx context.Context, change storage.Change) error {
	for _, record := range change.Writes {
		s.written = append(append(s.written, record.ID...), record.Value...)
	}
	return s.Store.Commit(ctx, change)
}

func (s *watchedStore) Now(context.Context) (time.Time, error) { return time.Now().Add(s.ahead), nil }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newDirectory(t *testing.T) (access.Directory, *watchedStore) {
	db := must(sqlite.Open(t.Context(), filepath.Join(t.TempDir(), "q.db")))
	t.Cleanup(func() { db.Close() })
	store := &watchedStore{Store: db}
	return access.Directory{Gate: access.NewGate(store, slog.Default())}, store
}

var operator = access.Operator("root")

func grant(scope string, can ...contracts.Capability) contracts.Grant {
	return contracts.Grant{Subject: "agent", Scopes: []string{scope}, Capabilities: can}
}

func TestAKeysLife(t *testing.T) {
	d, store := newDirectory(t)
	expiring := grant("x", contracts.CanInvoke)
	expiring.ExpiresAt = time.Now().Add(time.Hour)
	first, second := must(d.CreateKey(t.Context(), operator, "first", expiring)), must(
		d.CreateKey(t.Context(), operator, "second", expiring),
	)
	if caller := must(d.Authenticate(t.Context(), first.Token)); caller.Subject != "agent" || caller.Key != "first" ||
		caller.Can(contracts.CanRead) {
		t.Errorf("the caller is %+v", caller)
	}
	if repeat := must(d.CreateKey(t.Context(), operator, "first", expiring)); repeat.Token != "" ||
		bytes.Contains(store.written, []byte(first.Token)) {
		t.Error("the token was kept")
	}
	if _, err := d.CreateKey(t.Context(), operator, "first", grant("x", contracts.CanRead)); !errors.Is(
		err, contracts.IdempotencyConflict,
	) {
		t.Errorf("another grant under the same ID gave %v", err)
	}

	refused := func(token string) {
		t.Helper()
		if _, err := d.Authenticate(t.Context(), token); !errors.Is(err, contracts.Unauthenticated) {
			t.Errorf("Authenticate = %v", err)
		}
	}
	refused("")
	refused(first.Token + "x")
	must(d.RevokeKey(t.Context(), operator, "first"))
	refused(first.Token)
	must(d.Authenticate(t.Context(), second.Token))
	store.ahead = time.Hour
	refused(second.Token)
}

func TestNoCapabilityImpliesAnother(t *testing.T) {
	d, _ := newDirectory(t)
	refusals := 0
	for _, held := range contracts.Capabilities() {
		for _, needed := range contracts.Capabilities() {
			_, err := d.Gate.InScope(
				t.Context(), contracts.Principal{Tenant: operator.Tenant, Key: string(held), Grant: grant("x", held)},
				"x", "act", needed,
			)
			if errors.Is(err, contracts.Forbidden) == (held == needed) {
				t.Errorf("holding %s and needing %s gave %v", held, needed, err)
			}
			if err != nil {
				refusals++
			}
		}
	}
	if log := must(
		d.AuditLog(t.Context(), operator, contracts.AuditFilter{}, contracts.PageRequest{Limit: 1000}),
	).Items; len(
		log,
	) != refusals ||
		log[0].Detail["refused"] == "" {
		t.Errorf("%d refusals left %d audit entries", refusals, len(log))
	}
}

func TestAuthorityDoesNotSpread(t *testing.T) {
	d, _ := newDirectory(t)
	ctx := t.Context()
	must(d.CreateKey(ctx, operator, "ours", grant("x", contracts.CanRead)))
	customer := must(d.Authenticate(ctx, must(d.CreateTenant(ctx, operator, "acme")).Token))
	confined := contracts.Principal{Tenant: "acme", Grant: grant("x", contracts.CanTenantAdmin, contracts.CanRead)}
	failure := func(_ any, err error) error { return err }

	for what, err := range map[string]error{
		"a tenant creating a tenant":        failure(d.CreateTenant(ctx, customer, "more")),
		"a tenant listing tenants":          failure(d.Tenants(ctx, customer, contracts.PageRequest{})),
		"a tenant granting executor_admin":  failure(d.CreateKey(ctx, customer, "k", grant("*", contracts.CanExecutorAdmin))),
		"a confined key issuing a wide one": failure(d.CreateKey(ctx, confined, "k", grant("*", contracts.CanRead))),
		"a confined key in another scope":   failure(d.Gate.InScope(ctx, confined, "y", "act", contracts.CanRead)),
	} {
		if !errors.Is(err, contracts.Forbidden) {
			t.Errorf("%s gave %v", what, err)
		}
	}
	if _, err := d.RevokeKey(ctx, customer, "ours"); !errors.Is(err, contracts.NotFound) {
		t.Errorf("revoking another tenant's key gave %v", err)
	}
	if repeat := must(d.CreateTenant(ctx, operator, "acme")); repeat.Token != "" {
		t.Error("creating a tenant again gave a key to it")
	}
}

func TestRotation(t *testing.T) {
	d, store := newDirectory(t)
	ctx, monthly := t.Context(), grant("x", contracts.CanInvoke)
	monthly.ExpiresAt = time.Now().Add(30 * 24 * time.Hour)
	old := must(d.CreateKey(ctx, operator, "old", monthly))
	store.ahead = 29 * 24 * time.Hour
	request := contracts.RotateRequest{ID: "new", OverlapMS: time.Hour.Milliseconds()}
	next := must(d.RotateKey(ctx, operator, "old", request))
	if repeat := must(d.RotateKey(ctx, operator, "old", request)); repeat.ID != "new" || repeat.Token != "" {
		t.Errorf("a repeat gave %+v", repeat)
	}
	if _, err := d.RotateKey(ctx, operator, "old", contracts.RotateRequest{ID: "third"}); !errors.Is(
		err, contracts.IdempotencyConflict,
	) {
		t.Errorf("a second rotation gave %v", err)
	}
	must(d.Authenticate(ctx, old.Token))

	store.ahead += time.Hour
	_, err := d.Authenticate(ctx, old.Token)
	if last := must(d.AuditLog(ctx, operator, contracts.AuditFilter{}, contracts.PageRequest{})).Items[0]; !errors.Is(
		err, contracts.Unauthenticated,
	) ||
		last.Key != "old" ||
		last.Detail["refused"] == "" {
		t.Errorf("after the overlap, the old key gave %v, and the log has %+v", err, last)
	}
	store.ahead += 29 * 24 * time.Hour
	if caller := must(d.Authenticate(ctx, next.Token)); caller.Subject != "agent" {
		t.Errorf("the new key's caller is %+v", caller)
	}
}

func TestAFloodOfRefusalsCannotFillTheLog(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d, _ := newDirectory(t)
		flood := func() []contracts.AuditEntry {
			for range 300 {
				d.Gate.InScope(t.Context(), contracts.Principal{Tenant: operator.Tenant}, "x", "act", contracts.CanRead)
			}
			return must(
				d.AuditLog(t.Context(), operator, contracts.AuditFilter{}, contracts.PageRequest{Limit: 1000}),
			).Items
		}
		if log := flood(); len(log) != 100 ||
			!slices.ContainsFunc(log, func(e contracts.AuditEntry) bool { return e.Detail["unrecorded"] != "" }) {
			t.Errorf("the log has %d entries, or does not say that some are missing", len(log))
		}
		time.Sleep(2 * time.Minute) // of the bubble's clock
		if log := flood(); len(log) != 200 {
			t.Errorf("later, the log has %d entries", len(log))
		}
	})
}

// swappedStore stands for a database that is restored under a running server.
type swappedStore struct{ storage.Store }

func TestATokenThatARestoreLostOpensNoOtherKey(t *testing.T) {
	_, before := newDirectory(t)
	_, restored := newDirectory(t)
	store := &swappedStore{before}
	d := access.Directory{Gate: access.NewGate(store, slog.Default())}
	lost := must(d.CreateKey(t.Context(), operator, "k", grant("x", contracts.CanRead)))
	must(d.Authenticate(t.Context(), lost.Token))

	store.Store = restored
	must(d.CreateKey(t.Context(), operator, "k", grant("x", contracts.CanInvoke)))
	if caller, err := d.Authenticate(t.Context(), lost.Token); !errors.Is(err, contracts.Unauthenticated) {
		t.Errorf("the lost token gave %+v, %v", caller, err)
	}
}
