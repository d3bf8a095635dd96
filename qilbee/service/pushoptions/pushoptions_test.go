package pushoptions_test

import (
	"testing"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/gateway/client"
	"github.com/qilbee-tools/platform/qilbee/access"
	"github.com/qilbee-tools/platform/qilbee/service/profile"
	"github.com/qilbee-tools/platform/qilbee/service/pushoptions"
	"github.com/qilbee-tools/platform/qilbee/service/testdata/rig"
	"github.com/qilbee-tools/platform/refserver/qilbeetest"
)

// A development's candidate has no record of its options, so its profile is worked out.
func TestANewerDefaultDoesNotReplaceAStrongerIsolation(t *testing.T) {
	server := qilbeetest.Start(t, qilbeetest.Options{GVisor: true})
	runtime := rig.Must(client.Collect(server.Client.Executors(t.Context())))[0].OtherRuntimes[0]
	request := contracts.ProfileRequest{Spec: contracts.ProfileSpec{Runtime: runtime}}
	strong := rig.Must(server.Client.CreateProfile(t.Context(), "strong", request))

	// It was pushed at the zero time, which is before the default was made.
	var a contracts.Artifact
	a.Tenant, a.Kind, a.Runtime, a.Profile = access.OperatorTenant, contracts.KindTool, runtime, strong.Digest
	profiles := profile.Service{Gate: access.Gate{Store: server.Config.Store}}
	if given, _, err := pushoptions.Of(t.Context(), profiles, contracts.Tool{}, a); given.Profile != "strong" {
		t.Errorf("its next revision inherits %+v (%v)", given, err)
	}
}
