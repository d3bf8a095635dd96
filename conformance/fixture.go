package conformance

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"

	"github.com/qilbee-tools/platform/conformance/internal/scripted"
	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/strictjson"
)

// tool is the name of a check's tool, in the check's own scope.
const tool = "tool"

// unusedHost makes a tool one with network access. Nothing ever contacts it.
const unusedHost = "host.invalid:443"

// install gives the check a scripted executor and a profile for it, and releases a first revision.
func (t *checker) install() contracts.Release { return t.installWith(func() {}) }

// installWithNetwork is install for a tool that has a host, under a policy that lets evaluations use it.
func (t *checker) installWithNetwork() contracts.Release {
	return t.installWith(func() {
		t.profile = t.grantNetwork(tool)
		must[contracts.PolicyStatus](t.admin.send("PUT ~/policy", liveEvalPolicy))
	})
}

func (t *checker) installWith(configure func()) (first contracts.Release) {
	t.setUp(func() {
		t.runtime = scripted.NewRuntime()
		t.executor = t.register(scripted.New(t.runtime))
		t.profile = t.createProfile(contracts.ProfileSpec{})
		configure()
		first = t.ship(scripted.Source{Revision: "first"}, "base")
	})
	return first
}

// createProfile makes a profile of the scripted runtime, and returns its name.
func (t *checker) createProfile(spec contracts.ProfileSpec) string {
	spec.Runtime = t.runtime
	name, request := t.name(), contracts.ProfileRequest{Spec: spec}
	if len(spec.Hosts) > 0 {
		request.Tenants = []string{"conformance-" + t.id}
	}
	must[contracts.Profile](t.operator.send("PUT /v1/profiles/"+name, request))
	return name
}

// grantNetwork grants a tool a new profile that has a host.
func (t *checker) grantNetwork(name string) (profile string) {
	profile = t.createProfile(contracts.ProfileSpec{Hosts: []string{unusedHost}})
	t.grant(name, contracts.GrantRequest{Profile: profile})
	return profile
}

func (t *checker) grant(name string, request contracts.GrantRequest) {
	must[contracts.Tool](t.admin.send("POST ~/tools/"+name+"/grants", request))
}

func (t *checker) name() string {
	return "conformance-" + t.id + "-" + strings.ToLower(rand.Text())[:8]
}

func (t *checker) register(e *scripted.Executor) *scripted.Executor {
	name, credential := t.name(), rand.Text()
	t.executors.Handle("/"+name+"/", http.StripPrefix("/"+name, e.Handler(credential)))
	must[contracts.Executor](t.operator.send("PUT /v1/executors/"+name, contracts.ExecutorRequest{
		URL: t.executorsURL + "/" + name, Credential: credential, PublicKey: e.PublicKey(),
	}))
	retire := contracts.ExecutorStateRequest{State: contracts.ExecutorRetired, Force: true}
	t.cleanUps = append(t.cleanUps, func() { t.operator.send("PUT /v1/executors/"+name+"/state", retire) })
	return e
}

func (t *checker) encode(value any) json.RawMessage {
	encoded, err := strictjson.Marshal(value)
	t.need(err, "encode")
	return encoded
}

// key issues a key for the check's scope.
func (t *checker) key(subject string, can ...contracts.Capability) caller {
	grant := contracts.Grant{Subject: subject, Scopes: []string{t.scope}, Capabilities: can}
	issued := must[contracts.IssuedKey](t.admin.send("PUT /v1/keys/"+t.name(), grant))
	return caller{t: t, url: t.URL, token: issued.Token, keyID: issued.ID}
}

func (c caller) revokeKey(key caller) answer {
	return c.send("POST /v1/keys/"+key.keyID+"/revoke", nil)
}

func (t *checker) setSecret(name, value string) {
	must[contracts.Secret](t.admin.send("PUT ~/secrets/"+name, contracts.SecretRequest{Value: value}))
}

func numbered(prefix string, i int) string { return fmt.Sprint(prefix, "-", i) }
