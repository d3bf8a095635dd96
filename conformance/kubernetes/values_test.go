package kubernetes

import (
	"strings"
	"testing"
)

func render(t *testing.T, args ...string) (string, error) {
	return run(t.Context(), append([]string{
		"helm", "template", chart, "--values", "testdata/values.yaml",
		"--set", "config.vault.address=https://vault.example.com",
	}, args...)...)
}

func TestBadValuesAreRefusedByName(t *testing.T) {
	needFlag(t)
	for flag, want := range map[string]string{
		"--set=config.vault.address=":                                   "/config/vault/address",
		"--set=config.vault.address=http://vault:8200":                  "must begin with https://",
		"--set=config.vault.token=abc":                                  "config.vault.token would be in a ConfigMap",
		"--set=servers.databaseSecret=":                                 "/servers/databaseSecret",
		"--set=executors.replica=3":                                     "'replica' not allowed",
		"--set=ingress.annotations.timeout=60":                          "/ingress/annotations/timeout",
		"--set=executors.keepOld=1":                                     "executors.keepOld must be below",
		"--set=config.database.url=postgres://db":                       "servers.databaseSecret",
		"--set=config.bucket.secret_access_key=ab":                      "config.bucket.secret_access_key_file",
		"--set=config.webhooks.on-call.url=https://a:b@example.com":     "on-call.url has a URL with a password",
		"--set=executors.args={--index=https://a:b@example.com}":        "executors.args.0 has a URL with a password",
		"--set=servers.env[0].name=PGPASSWORD,servers.env[0].value=abc": "servers.env.0 would show PGPASSWORD",
		"--name-template=" + strings.Repeat("a", 44):                    "at most 43 characters",
	} {
		// The error begins with the command.
		if _, err := render(t, flag); err == nil || !strings.Contains(strings.Replace(err.Error(), flag, "", 1), want) {
			t.Errorf("with %s, want an error that names %s: %v", flag, want, err)
		}
	}
}

func TestUnusualValuesAreRendered(t *testing.T) {
	needFlag(t)
	manifests, err := render(t, "--name-template=on", "--namespace=2027", "--set=executors.namespace=no",
		"--set=developer.secret=developer",
		"--set=executors.env[0].name=UV_DEFAULT_INDEX,executors.env[0].value=https://a:$(PASSWORD)@example.com",
		`--set-json=executors.pod.affinity={"nodeAffinity": {"a": 1}, "podAntiAffinity": {"b": 1}}`)
	check(t, err)
	for text, want := range map[string]int{
		// YAML would not read these as strings.
		"name: on\n": 0, ": no\n": 0, ": no}": 0, ": 2027\n": 0, ": 2027}": 0,
		// The pods that copy the seccomp profile must follow the executors' nodes, and not repel the executors.
		"nodeAffinity": 2, "podAntiAffinity": 1,
		`absent(qilbee_database_up{namespace="2027"})`: 1,
	} {
		if got := strings.Count(manifests, text); got != want {
			t.Errorf("the manifests have %q %d times, want %d", text, got, want)
		}
	}
}
