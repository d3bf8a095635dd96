package registry_test

import (
	"errors"
	"testing"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/gateway/client"
)

func (r rig) expectFound(want int) {
	r.Helper()
	if found, err := r.Client.Search(r.Context(), "", 10); err != nil || len(found.Hits) != want {
		r.Errorf("the search gave %+v, %v, want %d tools", found.Hits, err, want)
	}
}

func TestADamagedListingHidesOnlyItsToolUntilTheNextRelease(t *testing.T) {
	r := start(t)
	r.ship("f", contracts.PushRequest{Source: one})
	r.ship("g", contracts.PushRequest{Source: one})
	r.damage("listing", here, "f")
	r.expectFound(1)
	r.ship("f", contracts.PushRequest{Source: one + "# again"})
	r.expectFound(2)
}

func TestADamagedEditionStopsNoRelease(t *testing.T) {
	r := start(t)
	r.ship("f", contracts.PushRequest{Source: one})
	r.expectFound(1)
	r.damage("listing_edition", here, "")
	r.ship("g", contracts.PushRequest{Source: one})
	r.expectFound(2)
}

func TestADamagedParentIsLeftOutOfASearch(t *testing.T) {
	r := start(t)
	r.ship("child", contracts.PushRequest{Source: one})
	parent := r.ship("parent", contracts.PushRequest{Source: declaring(`calls = ["child"]`) + one})
	r.damage("artifact", here, "parent/"+parent.Digest.Hex())
	r.expectFound(1)
}

func TestADamagedArtifactStopsNoOtherRevision(t *testing.T) {
	r := start(t)
	broken := r.ship("f", contracts.PushRequest{Source: one})
	altered := must(r.Client.Push(t.Context(), "f", contracts.PushRequest{Source: one + "# altered"}))
	rewrite(r, "artifact", here, "f/"+altered.Digest.Hex(), func(a *contracts.Artifact) { a.Source = "" })
	if listed, err := client.Collect(r.Client.Artifacts(t.Context(), "f")); err != nil || len(listed) != 1 {
		t.Errorf("the list has %d artifacts, %v", len(listed), err)
	}

	r.damage("artifact", here, "f/"+broken.Digest.Hex())
	r.damage("artifact", here, "f/"+altered.Digest.Hex())
	push := contracts.PushRequest{Source: one + "# again"}
	if _, err := r.Client.Push(t.Context(), "f", push); !errors.Is(err, contracts.ReferenceMismatch) {
		t.Errorf("a push that cannot know what it inherits gave %v", err)
	}
	push.NoInherit = true
	if _, err := r.Client.Push(t.Context(), "f", push); err != nil {
		t.Fatal(err)
	}
}

func TestADamagedRecordStopsNoOtherDevelopment(t *testing.T) {
	tenant := contracts.Namespace{Tenant: here.Tenant}
	for kind, record := range map[string]struct {
		in          contracts.Namespace
		id, claimed string
	}{
		"development":        {here, "first", "second"},
		"development_queue":  {tenant, "default/first", "first"},
		"development_worker": {tenant, contracts.AllScopes, "first"},
	} {
		t.Run(kind, func(t *testing.T) {
			r := start(t)
			must(r.Client.Claim(t.Context(), client.NewID(), contracts.ClaimRequest{}))
			request := contracts.DevelopmentRequest{
				Tool:      "f",
				Objective: "One",
				Cases:     []contracts.Case{{Input: []byte(`{}`), Succeeds: true}},
			}
			must(r.Client.Develop(t.Context(), "first", request))
			r.damage(kind, record.in, record.id)
			if _, err := r.Client.Develop(t.Context(), "second", request); err != nil {
				t.Fatal(err)
			}
			claim, err := r.Client.Claim(t.Context(), client.NewID(), contracts.ClaimRequest{})
			if err != nil || claim.Development == nil || claim.Development.ID != record.claimed {
				t.Fatalf("the claim gave %+v, %v", claim.Development, err)
			}
			if must(r.Client.Develop(t.Context(), "third", request)).Unattended {
				t.Error("the worker was not seen")
			}
		})
	}
}
