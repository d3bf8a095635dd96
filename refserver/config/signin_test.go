package config_test

import (
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/qilbee-tools/platform/refserver/config"
	"github.com/qilbee-tools/platform/refserver/signin"
)

const signInFile = `[sign_in]
issuer = "https://id.example"
client_id = "console"

[[sign_in.rules]]
claims = { realm.roles = "eng", staff = true }
tenant = "acme"
scopes = ["*"]
capabilities = ["read"]
`

func TestSignIn(t *testing.T) {
	load := func(old, changed string) (*signin.Config, error) {
		path := filepath.Join(t.TempDir(), "sign-in.toml")
		if err := os.WriteFile(path, []byte(strings.Replace(signInFile, old, changed, 1)), 0o644); err != nil {
			t.Fatal(err)
		}
		return config.LoadSignIn(path, "https://q.example")
	}
	got, err := load("", "")
	if err != nil || !maps.Equal(got.Rules[0].Claims, map[string]string{"realm.roles": "eng", "staff": "true"}) {
		t.Fatalf("%+v, %v", got, err)
	}
	for _, c := range [][3]string{
		{"https://id", "http://id", "issuer must be an https URL"},
		{"https://id", "id", "issuer must look like"},
		{"id.example", "id.example/.well-known/openid-configuration", "without /.well-known/"},
		{`"console"`, `"https://q.example"`, "client_id must differ"},
		{`"console"`, "\"console\"\naudience = \"console\"", "client_id must differ"},
		{`"console"`, "\"console\"\nsession_life = \"24h\"", "at most 12h"},
		{`"console"`, "\"console\"\nclient_secret = \"s\"", "chmod"},
		{`realm.roles = "eng", staff = true`, "", "rule 1: it has no claims"},
		{`"eng"`, `["a", "b"]`, "write a rule for each value"},
		{`"eng"`, `"eng-*"`, "has a pattern"},
		{`"read"`, `"executor_admin"`, "only the operator's tenant"},
		{`"read"`, `"write"`, `"write" is not a capability`},
		{`scopes = ["*"]`, "", "a rule needs"},
		{`tenant = "acme"`, "", "tenant name"},
		{"capabilities", "can", "unknown setting sign_in.rules.can"},
	} {
		if _, err := load(c[0], c[1]); err == nil || !strings.Contains(err.Error(), c[2]) {
			t.Errorf("%s: got %v, want %s", c[1], err, c[2])
		}
	}
}
