package registry_test

import (
	"testing"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/gateway/client"
	"github.com/qilbee-tools/platform/refserver/qilbeetest"
	"github.com/qilbee-tools/platform/storage"
)

const one = "def run(): return 1\n"

var here = contracts.Namespace{Tenant: "operator", Scope: "default"}

type rig struct {
	*testing.T
	*qilbeetest.Server
}

func start(t *testing.T) rig {
	t.Parallel()
	return rig{t, qilbeetest.Start(t, qilbeetest.Options{})}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (r rig) ship(tool string, push contracts.PushRequest) contracts.Artifact {
	r.Helper()
	request := contracts.EvaluationRequest{
		Tool:  tool,
		Push:  &push,
		Cases: []contracts.Case{{Input: []byte(`{}`), Succeeds: true}},
	}
	e, err := r.Client.Evaluate(r.Context(), client.NewID(), request)
	if err == nil {
		e, err = r.Client.Decide(r.Context(), e, nil)
	}
	if err == nil {
		_, err = r.Client.Publish(r.Context(), tool, contracts.PublishRequest{Decision: e.ID})
	}
	if err != nil {
		r.Fatalf("shipping %s: %v", tool, err)
	}
	return must(r.Client.Artifact(r.Context(), tool, string(e.Candidate)))
}

// rewrite changes a stored record behind the platform's back.
func rewrite[T any](r rig, kind string, in contracts.Namespace, id string, change func(*T)) {
	r.Helper()
	err := storage.Transact(r.Context(), r.Config.Store, func(tx *storage.Tx) error {
		row, err := storage.Table[T](kind).Find(r.Context(), r.Config.Store, in, id)
		change(&row.Value)
		row.Put(tx)
		return err
	})
	if err != nil {
		r.Fatal(err)
	}
}

func (r rig) damage(kind string, in contracts.Namespace, id string) {
	r.Helper()
	rewrite(r, kind, in, id, func(value *any) { *value = []bool{true} })
}
