package kubernetes

import (
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// violation matches each rule in a refusal by Pod Security, whose details follow in brackets.
var violation = regexp.MustCompile(`(?:: |\), )([a-zA-Z ]+) \(`)

// Enforcement refuses pods, and only warns of their controllers. So what counts is that the pods were made.
func (p *platform) testPodSecurity(t *testing.T) {
	for _, component := range []string{"migrate", "api", "gateway", "worker", "developer"} {
		if pods := p.node.seen(component); len(pods) == 0 || pods[0].Metadata.Namespace != servers {
			t.Errorf("no pod of %s was admitted under restricted", component)
		}
	}

	// The control: that namespace refuses an executor, as does the next level, for just the documented reasons.
	p.createNamespace(t, "baseline", "baseline")
	var executor struct{ Spec object }
	check(t, p.do(t.Context(), http.MethodGet, core(executors, "pods/qilbee-executor-0"), nil, &executor))
	executor.Spec["serviceAccountName"] = "default"
	for _, namespace := range []string{servers, "baseline"} {
		copied := object{"metadata": object{"name": "control"}, "spec": executor.Spec}
		err := p.do(t.Context(), http.MethodPost, core(namespace, "pods?dryRun=All"), copied, nil)
		if err == nil {
			t.Fatalf("the namespace %s admits an executor", namespace)
		}
		var rules []string
		for _, match := range violation.FindAllStringSubmatch(err.Error(), -1) {
			rules = append(rules, match[1])
		}
		if !slices.Equal(rules, []string{"forbidden AppArmor profile", "procMount"}) {
			t.Errorf("the namespace %s refuses an executor for %q: %v", namespace, rules, err)
		}
	}
}

func (p *platform) testCredentials(t *testing.T) {
	for component, want := range map[string][]string{
		"executor":  {"join-token/token", "tls/ca.crt", "tls/tls.crt", "tls/tls.key"},
		"developer": {"authority/ca.crt"},
		"migrate":   {"database/url"},
	} {
		dir := filepath.Join(p.node.dir, "pods", p.node.seen(component)[0].Metadata.UID)
		files := must(fs.Glob(os.DirFS(dir), "*/*"))
		files = slices.DeleteFunc(files, func(name string) bool { return strings.HasPrefix(name, "tmp/") })
		if !slices.Equal(files, want) {
			t.Errorf("%s is given %q, want %q", component, files, want)
		}
	}

	may := func(account, verb, group, resource string) bool {
		var review struct{ Status struct{ Allowed bool } }
		check(t, p.do(t.Context(), http.MethodPost, "/apis/authorization.k8s.io/v1/subjectaccessreviews", object{
			"spec": object{
				"user":               "system:serviceaccount:" + account,
				"resourceAttributes": object{"verb": verb, "group": group, "resource": resource},
			},
		}, &review))
		return review.Status.Allowed
	}
	const server, executor = servers + ":qilbee-server", executors + ":qilbee-executor"
	if !may(server, "create", "authentication.k8s.io", "tokenreviews") || may(server, "get", "", "secrets") ||
		may(executor, "create", "authentication.k8s.io", "tokenreviews") {
		t.Error("want servers to review tokens, and no more, and executors not even that")
	}
}
