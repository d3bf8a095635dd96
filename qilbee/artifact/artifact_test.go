package artifact_test

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	_ "github.com/qilbee-tools/platform/internal/seeded"
	"github.com/qilbee-tools/platform/qilbee/artifact"
)

func draft() artifact.Draft {
	return artifact.Draft{
		Tool: contracts.Tool{Name: "slug"},
		Push: contracts.PushRequest{Source: "def run():\n    pass\n"},
		Described: contracts.Signature{
			Function:     "run",
			InputSchema:  json.RawMessage(`{}`),
			OutputSchema: json.RawMessage(`{}`),
		},
	}
}

// identity is a comparable copy of what an artifact's digest must cover.
type identity struct {
	tenant, scope, tool, source, function, description, input, output, runtime, profile string
	history                                                                             [3]string
}

func (id identity) draft() artifact.Draft {
	d := draft()
	d.In, d.Tool.Name = contracts.Namespace{Tenant: id.tenant, Scope: id.scope}, id.tool
	d.Push.Source, d.Described.Function, d.Push.Description = id.source, id.function, id.description
	d.Push.InputSchema = []byte(`{"title":"` + id.input + `"}`)
	d.Described.OutputSchema = []byte(`{"title":"` + id.output + `"}`)
	d.Profile.Spec.Runtime.Digest, d.Profile.Digest = digest.Digest(id.runtime), digest.Digest(id.profile)
	d.Push.Parent, d.Push.Request, d.Tool.Policy.Rule = digest.Digest(id.history[0]), id.history[1], id.history[2]
	return d
}

func TestDigestsFollowAnyOrderOfEdits(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var id identity
		fields := []*string{
			&id.tenant, &id.scope, &id.tool, &id.source, &id.function, &id.description, &id.input, &id.output,
			&id.runtime, &id.profile, &id.history[0], &id.history[1], &id.history[2],
		}
		digests, contents := map[identity]digest.Digest{}, map[identity]digest.Digest{}
		// oneToOne fails unless equal identities, and only those, have equal digests.
		oneToOne := func(seen map[identity]digest.Digest, id identity, sum digest.Digest) {
			for other, otherSum := range seen {
				if (other == id) != (otherSum == sum) {
					t.Fatalf("%+v has %s and %+v has %s", id, sum, other, otherSum)
				}
			}
			seen[id] = sum
		}
		for step := range 10 {
			*fields[rapid.IntRange(0, len(fields)-1).Draw(t, "field")] = rapid.SampledFrom(
				[]string{"", "x"},
			).Draw(
				t,
				"value",
			)
			d := id.draft()
			d.By = strings.Repeat("someone", step)
			made, errNew := artifact.New(d, time.Unix(int64(step), 0))
			content, errContent := artifact.Content(made.Manifest)
			if err := errors.Join(errNew, errContent); err != nil {
				t.Fatal(err)
			}
			oneToOne(digests, id, made.Digest)
			timeless := id
			timeless.history = [3]string{}
			oneToOne(contents, timeless, content)
		}
	})
}

func TestParent(t *testing.T) {
	d := draft()
	for _, step := range []struct {
		change func()
		want   digest.Digest
	}{
		{func() {}, ""},
		{func() { d.Tool.Latest = "pushed" }, "pushed"},
		{func() { d.Tool.Release = &contracts.Release{Artifact: "released"} }, "released"},
		{func() { d.Push.Parent = "named" }, "named"},
	} {
		step.change()
		if made, err := artifact.New(d, time.Time{}); err != nil || made.Parent != step.want {
			t.Errorf("the parent is %q, %v; want %q", made.Parent, err, step.want)
		}
	}
}

func TestClean(t *testing.T) {
	push, err := artifact.Clean(contracts.PushRequest{Source: "\ufeffa\r\n\r\nb\rc\n"})
	if err != nil || push.Source != "a\n\nb\nc\n" {
		t.Errorf("Clean = %q, %v", push.Source, err)
	}
	full := strings.Repeat("#", contracts.MaxSourceBytes)
	if _, err := artifact.Clean(contracts.PushRequest{Source: full}); err != nil {
		t.Errorf("at the limit: %v", err)
	}
	if _, err := artifact.Clean(contracts.PushRequest{Source: full + "#"}); !errors.Is(err, contracts.LimitExceeded) ||
		!strings.Contains(err.Error(), "256 KiB") {
		t.Errorf("over the limit: %v", err)
	}
}
