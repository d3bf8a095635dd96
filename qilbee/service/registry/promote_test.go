package registry_test

import (
	"errors"
	"testing"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/executor/builtin"
	"github.com/qilbee-tools/platform/executor/packages/packagestest"
	"github.com/qilbee-tools/platform/executor/python"
	"github.com/qilbee-tools/platform/gateway/client"
	"github.com/qilbee-tools/platform/refserver/qilbeetest"
)

func TestAPromotionIsTheSameRevisionWhateverHasChangedSince(t *testing.T) {
	t.Parallel()
	index := packagestest.NewIndex(t, packagestest.Package{Name: "greeter", Version: "1.0"})
	runner := must(builtin.Python(t.Context(), builtin.Config{Python: python.Config{Packages: index.Config(t)}}))
	r := rig{t, qilbeetest.Start(t, qilbeetest.Options{Runner: runner})}
	released := r.ship("f", contracts.PushRequest{
		Source: "# /// script\n# dependencies = ['greeter']\n# ///\nimport greeter, helper\n" + twoFunctions,
		File:   "both.py", Modules: contracts.Modules{"helper.py": "x = 1\n"}, Function: "b", Description: "Given.",
	})
	index.Add(packagestest.Package{Name: "greeter", Version: "2.0"})
	r.profile("newer", func(p *contracts.ProfileRequest) { p.Default, p.Spec.TimeZone = true, "Asia/Tokyo" })
	prod := r.Client.InScope("prod")
	qilbeetest.Ship(t, prod, "f", one, `{"input": {}, "succeeds": true}`)

	push := *must(r.Client.PreparePromotion(t.Context(), "f")).Request.Push
	promoted := must(prod.Push(t.Context(), "f", push))
	if again := must(prod.Push(t.Context(), "f", push)); again.Digest != promoted.Digest {
		t.Error("a repeat made another artifact")
	}
	promoted.Namespace, promoted.Lineage = released.Namespace, released.Lineage
	if got := must(digest.Of(promoted.Manifest)); got != released.Digest {
		t.Errorf("%+v was promoted as %+v", released.Manifest, promoted.Manifest)
	}

	grant := contracts.Grant{Subject: "x", Scopes: []string{"prod"}, Capabilities: contracts.Capabilities()}
	confined := r.Connect(t, must(r.Client.CreateKey(t.Context(), client.NewID(), grant)).Token, "prod")
	if _, err := confined.Push(t.Context(), "f", push); !errors.Is(err, contracts.Forbidden) {
		t.Errorf("a key that cannot read the source got %v", err)
	}
	granting := push
	granting.Grant = true
	if _, err := prod.Push(t.Context(), "f", granting); !errors.Is(err, contracts.InvalidRequest) {
		t.Errorf("a promotion that grants got %v", err)
	}
	must(r.Client.Revoke(t.Context(), "f", contracts.RevokeRequest{Artifact: string(released.Digest), Reason: "bad"}))
	if _, err := prod.Push(t.Context(), "f", push); !errors.Is(err, contracts.ArtifactRevoked) {
		t.Errorf("a revoked revision got %v", err)
	}
}

func TestAPageOfToolsSkipsThoseInOtherStates(t *testing.T) {
	r := start(t)
	for _, name := range []string{"a", "b", "c"} {
		must(r.Client.Grant(t.Context(), name, contracts.GrantRequest{Secrets: []string{"TOKEN"}}))
	}
	must(r.Client.Archive(t.Context(), "a"))
	must(r.Client.Archive(t.Context(), "b"))
	page := must(r.Client.ToolsPage(t.Context(), contracts.PageRequest{Limit: 1}))
	if len(page.Items) != 1 || page.Items[0].Name != "c" || page.Next != "" {
		t.Errorf("the page is %+v", page)
	}
}
