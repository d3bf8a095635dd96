package kubernetes

import (
	"context"
	"crypto/tls"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/qilbee-tools/platform/internal/wait"
)

// node stands in for the scheduler and the kubelet: it runs each pod that the controllers make, as a process.
type node struct {
	*cluster
	t      *testing.T
	dir    string
	prober *http.Client

	mu sync.Mutex
	// pods are all that it has seen, oldest first.
	pods []*podRun
}

type podRun struct {
	pod
	// stop begins the pod's termination.
	stop context.CancelFunc

	// node.mu guards the rest.
	setting setting
	// exits has the result of each run of its container.
	exits []error
}

func startNode(t *testing.T, c *cluster) *node {
	// A kubelet checks no certificate.
	insecure := &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}
	n := &node{cluster: c, t: t, dir: t.TempDir(), prober: &http.Client{Transport: insecure}}
	c.create(t, "/api/v1/nodes", "node", object{})
	ctx := t.Context()
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	running.Go(func() {
		watch(ctx, c, "/api/v1/pods", func(p pod, _ bool) {
			n.mu.Lock()
			defer n.mu.Unlock()
			i := slices.IndexFunc(n.pods, func(r *podRun) bool { return r.Metadata.UID == p.Metadata.UID })
			if i < 0 {
				wanted, stop := context.WithCancel(ctx)
				r, number := &podRun{pod: p, stop: stop}, len(n.pods)+1
				n.pods = append(n.pods, r)
				running.Go(func() { n.report(n.runPod(wanted, r, number)) })
			} else if p.Metadata.DeletionTimestamp != "" {
				n.pods[i].stop()
			}
		})
	})
	return n
}

func (n *node) report(err error) {
	if err != nil && n.t.Context().Err() == nil {
		n.t.Error(err)
	}
}

// seen returns a copy of every pod that a component has had, oldest first.
func (n *node) seen(component string) (found []podRun) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, r := range n.pods {
		if r.component() == component {
			found = append(found, *r)
		}
	}
	return found
}

// runPod runs a pod until wanted ends, and then removes it.
func (n *node) runPod(wanted context.Context, r *podRun, number int) error {
	ctx := n.t.Context()
	binding := object{"metadata": object{"name": r.Metadata.Name}, "target": object{"name": "node"}}
	if err := n.do(ctx, http.MethodPost, r.path()+"/binding", binding, nil); err != nil {
		return err
	}
	for !n.hasSeccompProfile(r.pod) {
		if !pause(wanted) {
			return fmt.Errorf("the seccomp profile of %s never reached the node", r.Metadata.Name)
		}
	}
	s, err := n.prepare(ctx, r.pod, number)
	if err != nil {
		return err
	}
	n.mu.Lock()
	r.setting = s
	n.mu.Unlock()
	for again := true; again; again = r.Spec.RestartPolicy == "Always" && pause(wanted) {
		err = n.runContainer(wanted, r.pod, s)
		n.mu.Lock()
		r.exits = append(r.exits, err)
		n.mu.Unlock()
	}
	phase := "Succeeded"
	if err != nil {
		phase = "Failed"
	}
	// Read first, since Kubernetes itself removes a pod that is deleted after it has ended.
	deleted := wanted.Err() != nil
	if err := n.setStatus(r.pod, s, phase, false); err != nil || !deleted {
		return err
	}
	return n.do(ctx, http.MethodDelete, r.path()+"?gracePeriodSeconds=0", nil, nil)
}

func (n *node) hasSeccompProfile(p pod) bool {
	profile := p.Spec.Containers[0].SecurityContext.SeccompProfile.LocalhostProfile
	_, err := os.Stat(filepath.Join(n.dir, "var/lib/kubelet/seccomp", profile))
	return profile == "" || err == nil
}

func (n *node) log(p pod) string { return filepath.Join(n.logs, p.Metadata.Name) }

// runContainer runs a pod's container until it exits. When wanted ends, it stops it as a kubelet does.
func (n *node) runContainer(wanted context.Context, p pod, s setting) error {
	c := p.Spec.Containers[0]
	log := must(os.OpenFile(n.log(p), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600))
	defer log.Close()
	alive, kill := context.WithCancel(n.t.Context())
	cmd := s.command(alive, slices.Concat(c.Command, c.Args)...)
	cmd.Stdout, cmd.Stderr = log, log
	var helpers sync.WaitGroup
	defer helpers.Wait()
	defer kill()
	if err := cmd.Start(); err != nil {
		return err
	}
	helpers.Go(func() { n.report(n.keepStatus(alive, p, s)) })
	defer context.AfterFunc(wanted, func() {
		time.AfterFunc(time.Duration(p.Spec.TerminationGracePeriodSeconds)*time.Second, kill)
		if wait.Sleep(alive, time.Duration(c.Lifecycle.PreStop.Sleep.Seconds)*time.Second) {
			_ = terminate(cmd)
		}
	})()
	return cmd.Wait()
}

// keepStatus reports a pod as ready once all its probes have passed. It stays so, however slow the machine is.
func (n *node) keepStatus(alive context.Context, p pod, s setting) error {
	if err := n.setStatus(p, s, "Running", false); err != nil {
		return err
	}
	c := p.Spec.Containers[0]
	for _, declared := range []*httpProbe{c.StartupProbe, c.LivenessProbe, c.ReadinessProbe} {
		for declared != nil && !probe(alive, n.prober, c.url(declared, s.address)) {
			if !pause(alive) {
				return nil
			}
		}
	}
	return n.setStatus(p, s, "Running", true)
}

func (n *node) setStatus(p pod, s setting, phase string, ready bool) error {
	condition := object{"type": "Ready", "status": "False"}
	if ready {
		condition["status"] = "True"
	}
	status := object{"phase": phase, "podIP": s.address, "conditions": []object{condition}}
	return n.do(n.t.Context(), http.MethodPatch, p.path()+"/status", object{"status": status}, nil)
}
