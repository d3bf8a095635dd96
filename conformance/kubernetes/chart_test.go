package kubernetes

import (
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/gateway/client"
	"github.com/qilbee-tools/platform/refserver/qilbeetest"
)

func needFlag(t *testing.T) {
	if !*enabled {
		t.Skip("give -kubernetes, as make check-kubernetes does")
	}
}

func TestChart(t *testing.T) {
	needFlag(t)
	c := startCluster(t)
	n := startNode(t, c)
	p := install(t, c)
	p.node = n
	p.logIn(t, string(must(n.seen("api")[0].setting.command(t.Context(), bootstrap...).Output())))
	runSteps(t, []step{
		{"an executor joins", p.testJoin},
		{"the developer connects", p.testDeveloper},
		{"executors come and go under load", p.testScaling},
		{"the one that went stopped by itself", p.testCleanStop},
		{"an upgrade keeps an old executor, and then replaces it, under load", p.testExecutorUpgrade},
		{"only stopped servers are migrated", p.testMigration},
		{"pod security", p.testPodSecurity},
		{"credentials", p.testCredentials},
		{"network policies", p.testNetworkPolicies},
		{"disruption budgets", p.testBudgets},
		{"the autoscaler starts from the executors that there are", p.testAutoscaler},
		{"journals outlive the release", p.testUninstall},
	})
}

type step struct {
	name string
	run  func(*testing.T)
}

// runSteps stops at a failure, since each step builds on those before it.
func runSteps(t *testing.T, steps []step) {
	for _, step := range steps {
		if !t.Run(step.name, step.run) {
			return
		}
	}
}

func (p *platform) executors(t *testing.T) []contracts.ExecutorStatus {
	return must(client.Collect(p.operator.Executors(t.Context())))
}

func (p *platform) executorBeside(t *testing.T, name string) contracts.ExecutorStatus {
	return slices.DeleteFunc(p.executors(t), func(e contracts.ExecutorStatus) bool { return e.Name == name })[0]
}

func (p *platform) testJoin(t *testing.T) {
	p.awaitReady(t, "executor", 1)
	spec := contracts.ProfileSpec{Runtime: p.executors(t)[0].Runtime, Limits: contracts.MaxLimits()}
	must(p.operator.CreateProfile(t.Context(), "standard", contracts.ProfileRequest{Spec: spec, Default: true}))
	qilbeetest.Ship(t, p.operator, "nap", napSource, napCases)
}

func (p *platform) testDeveloper(t *testing.T) {
	key := must(p.operator.CreateKey(t.Context(), client.NewID(), contracts.Grant{
		Subject: "developer", Scopes: []string{contracts.AllScopes},
		Capabilities: []contracts.Capability{contracts.CanReport},
	}))
	p.createSecret(t, servers, "qilbee-developer", map[string]string{"QILBEE_TOKEN": key.Token})
	p.upgrade(t, "developer.secret=qilbee-developer")
	p.awaitReady(t, "developer", 1)
	eventually(t, "the developer says that it is ready", func() bool {
		log := must(os.ReadFile(p.node.log(p.node.seen("developer")[0].pod)))
		return strings.Contains(string(log), `{"url":"https://qilbee-api.qilbee.svc:7470"}`)
	})
}

func (p *platform) testScaling(t *testing.T) {
	first := p.executors(t)[0].Name
	p.underLoad(t, func(load *load) {
		load.awaitCalls(t, first)

		p.upgrade(t, "executors.replicas=2")
		p.awaitReady(t, "executor", 2)
		second := p.executorBeside(t, first).Name
		load.awaitCalls(t, second)

		p.upgrade(t, "executors.replicas=1")
		p.awaitReady(t, "executor", 1)
		load.awaitCalls(t, first)
		eventually(t, "the second executor has left", func() bool { return p.executorBeside(t, first).HasLeft() })

		// An executor is named for its journal's key, so only the same volume brings this one back.
		p.upgrade(t, "executors.replicas=2")
		load.awaitCalls(t, second)
	})
}

func (p *platform) testCleanStop(t *testing.T) {
	if exits := p.node.seen("executor")[1].exits; exits[len(exits)-1] != nil {
		t.Errorf("want no error from its last run: %v", exits)
	}
}

func (p *platform) testExecutorUpgrade(t *testing.T) {
	old, known := "qilbee-executor", p.executors(t)
	p.underLoad(t, func(load *load) {
		image := old + "-next"
		p.upgrade(t, "executors.keepOld=1", "executors.image="+image)
		p.awaitImages(t, old, image)
		p.upgrade(t, "executors.keepOld=0")
		p.awaitImages(t, image, image)
		for _, executor := range known {
			load.awaitCalls(t, executor.Name)
		}
		old = image
	})
}

// awaitImages waits until the executors' pods are ready, with these images in order.
func (p *platform) awaitImages(t *testing.T, images ...string) {
	t.Helper()
	eventually(t, "the executors run "+strings.Join(images, " and "), func() bool {
		pods := list[pod](t, p.cluster, "/api/v1/pods?labelSelector=app.kubernetes.io/component=executor")
		return slices.EqualFunc(pods, images, func(p pod, image string) bool {
			return p.ready() && p.Metadata.DeletionTimestamp == "" && p.Spec.Containers[0].Image == image
		})
	})
}

func (p *platform) testMigration(t *testing.T) {
	migrations := func() int {
		return len(
			slices.DeleteFunc(p.node.seen("migrate"), func(r podRun) bool { return !slices.Contains(r.exits, nil) }),
		)
	}
	if hooks := migrations(); hooks != 1 {
		t.Fatalf("want one migration, at the install, and none beside running servers: got %d", hooks)
	}
	roles := []string{"api", "gateway", "worker"}
	p.upgrade(t, "servers.stopped=true")
	for _, role := range roles {
		p.awaitReady(t, role, 0)
	}
	p.upgrade(t, "servers.stopped=false")
	if hooks := migrations(); hooks != 2 {
		t.Fatalf("want a second migration once the servers have stopped: got %d", hooks)
	}
	for _, role := range roles {
		p.awaitReady(t, role, 1)
	}
	eventually(t, "the new servers serve a call", func() bool {
		request := contracts.CallRequest{Tool: "nap", Input: []byte(`{"seconds": 0}`)}
		receipt, err := p.operator.Call(t.Context(), client.NewID(), request)
		return err == nil && receipt.State == contracts.StateSucceeded
	})
}

func (p *platform) testBudgets(t *testing.T) {
	type budget struct{ Status struct{ ExpectedPods int } }
	eventually(t, "each role's budget, and the executors', covers its pods", func() bool {
		var covered []int
		for _, b := range list[budget](t, p.cluster, "/apis/policy/v1/poddisruptionbudgets") {
			covered = append(covered, b.Status.ExpectedPods)
		}
		slices.Sort(covered)
		return slices.Equal(covered, []int{1, 1, 1, 2})
	})
}

func (p *platform) testAutoscaler(t *testing.T) {
	p.upgrade(t, "executors.autoscaling.enabled=true")
	path := "/apis/autoscaling/v2/namespaces/" + executors + "/horizontalpodautoscalers/qilbee-executor"
	check(t, p.do(t.Context(), http.MethodGet, path, nil, nil))
	type statefulSet struct{ Spec struct{ Replicas int } }
	if sets := list[statefulSet](t, p.cluster, "/apis/apps/v1/statefulsets"); sets[0].Spec.Replicas != 2 {
		t.Errorf("want 2 executors still: %+v", sets)
	}
}

func (p *platform) testUninstall(t *testing.T) {
	p.helm(t, "uninstall", "qilbee", "--ignore-not-found")
	p.awaitReady(t, "executor", 0)
	claims := list[struct{ Metadata metadata }](t, p.cluster, core(executors, "persistentvolumeclaims"))
	// The garbage collector would delete a claim that has an owner.
	claims = slices.DeleteFunc(claims, func(claim struct{ Metadata metadata }) bool {
		return claim.Metadata.DeletionTimestamp != "" || len(claim.Metadata.OwnerReferences) > 0
	})
	if len(claims) != 2 {
		t.Errorf("want both executors' volumes kept: %+v", claims)
	}
}
