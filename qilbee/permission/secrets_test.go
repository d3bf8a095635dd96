package permission_test

import (
	"strings"
	"testing"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/permission"
)

type bindings = map[string]contracts.SecretBinding

func token(hosts string, binding ...contracts.SecretBinding) contracts.Permissions {
	p := contracts.Permissions{Hosts: strings.Fields(hosts), Secrets: []string{"T"}}
	if binding != nil {
		p.Bindings = bindings{"T": binding[0]}
	}
	return p
}

func to(hosts string) contracts.SecretBinding {
	return contracts.SecretBinding{Hosts: strings.Fields(hosts)}
}

func TestHowAGrantedSecretReachesARevision(t *testing.T) {
	var nothing contracts.Permissions
	raw, header := contracts.SecretBinding{Raw: true}, contracts.SecretBinding{Headers: []string{"X-T"}}
	for name, test := range map[string]struct {
		granted, named contracts.Permissions
		revision, want string
	}{
		"the only host":            {nothing, token("a:1"), "a:1", "--secret T@a:1"},
		"a name and its address":   {nothing, token("10.0.0.5:1 a:1"), "a:1", "--secret T@a:1"},
		"one of two hosts":         {nothing, token("a:1 b:1", to("b:1")), "a:1 b:1", "--secret T@b:1"},
		"two hosts":                {nothing, token("a:1 b:1"), "a:1", "say which"},
		"a host not granted":       {nothing, token("a:1", to("b:1")), "a:1", "add --allow-host b:1"},
		"a header and no host":     {nothing, token("", header), "", "say which"},
		"no hosts":                 {nothing, token(""), "", "--raw-secret T"},
		"a host granted before":    {contracts.Permissions{Hosts: []string{"a:1"}}, token(""), "", "--secret T@a:1"},
		"a revision with no hosts": {token("a:1", to("a:1")), token(""), "", "--secret T@a:1"},
		"a later host":             {token("a:1", to("a:1")), token("b:1"), "a:1 b:1", "--secret T@a:1"},
		"a further header":         {token("a:1", to("a:1")), token("", header), "a:1", "T@a:1 --secret-header T=X-T"},
		"an older grant":           {token("a:1"), token("a:1"), "a:1", "--raw-secret T"},
		"an older grant, bound":    {token("a:1"), token("", to("a:1")), "a:1", "--secret T@a:1"},
		"a bound one, made raw":    {token("a:1", to("a:1")), token("", raw), "a:1", "--raw-secret T"},
		"a first host, named":      {token("", to("")), token("a:1"), "a:1", "--secret T@a:1"},
		"a first host alone": {
			token("", to("")), contracts.Permissions{Hosts: []string{"a:1"}}, "a:1", "qilbee grant t --secret T",
		},
	} {
		revision := contracts.Manifest{Hosts: strings.Fields(test.revision), Secrets: []string{"T"}}
		granted, err := permission.Grant(test.granted, test.named, test.named.Hosts)
		tool := contracts.Tool{Name: "t", Granted: granted}
		if err == nil {
			err = permission.Check(tool, permission.ToRun(revision))
		}
		got := strings.Join(permission.BindingOf(tool.Granted, revision, "T").Flags("T"), " ")
		if err != nil && !strings.HasPrefix(test.want, "--") {
			got = err.Error()
		} else if err != nil || !strings.HasSuffix(got, test.want) {
			t.Errorf("%s: got %q, %v", name, got, err)
		}
		if !strings.Contains(got, test.want) {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
}

func TestAWithdrawnSecretLeavesNoBinding(t *testing.T) {
	granted := token("a:1", to("a:1"))
	if left := permission.Withdraw(granted, token("")); left.Bindings != nil || left.Secrets != nil {
		t.Errorf("%+v is left", left)
	}
	left := permission.Withdraw(granted, contracts.Permissions{Hosts: granted.Hosts})
	if permission.BindingOf(left, contracts.Manifest{}, "T").Raw {
		t.Error("withdrawing its host made the secret raw")
	}
}
