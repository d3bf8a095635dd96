package kubernetes

import (
	"flag"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/net/dns/dnsmessage"
)

var withKubelet = flag.Bool("kubelet", false, "with -kubernetes, also run the pods on a real kubelet and containerd")

func TestChartOnAKubelet(t *testing.T) {
	if !*enabled || !*withKubelet {
		t.Skip("give -kubernetes and -kubelet")
	}
	c := startCluster(t)
	startKubelet(t, c)
	p := install(t, c, "servers.image=localhost/qilbee:test", "executors.image=localhost/qilbee:test",
		"executors.resources.requests.cpu=100m")
	server := must(ctr(t, "containers", "list", "--quiet", `labels."io.kubernetes.container.name"==server`))
	p.logIn(
		t,
		must(ctr(t, append([]string{"task", "exec", "--exec-id=key", strings.Fields(server)[0]}, bootstrap...)...)),
	)
	runSteps(t, []step{
		{"an executor joins", p.testJoin},
		{"executors come and go under load", p.testScaling},
		{"journals outlive the release", p.testUninstall},
	})
}

func ctr(t *testing.T, args ...string) (string, error) {
	return run(t.Context(), append([]string{"ctr", "--namespace=k8s.io"}, args...)...)
}

// startKubelet makes this machine the cluster's node, with two volumes.
func startKubelet(t *testing.T, c *cluster) {
	// Not t.TempDir, since it is in use until the namespaces end.
	state := filepath.Join(os.Getenv(binVariable), "kubelet")
	check(t, os.Mkdir(state, 0o700))
	const dir = "testdata/kubelet"
	must(run(t.Context(), dir+"/prepare", state, cgroup(os.Getenv(binVariable)), os.Getenv(binVariable)))
	c.start(t, dir, "containerd", "--config=containerd.toml")
	eventually(t, "containerd has the image", func() bool {
		_, err := ctr(t, "images", "import", "/run/image.tar")
		return err == nil
	})
	c.start(t, dir, "kubelet", "--config=kubelet.yaml", "--kubeconfig="+c.kubeconfig, "--hostname-override=node",
		"--node-ip="+nodeAddress, "--cgroup-root=/"+cgroup(os.Getenv(binVariable)))
	c.start(t, dir, "kube-scheduler", "--kubeconfig="+c.kubeconfig, "--leader-elect=false", "--secure-port=0")
	startDNS(t, c)

	anyNode := object{"matchExpressions": []object{{"key": "kubernetes.io/hostname", "operator": "Exists"}}}
	for i := range 2 {
		name := fmt.Sprint("volume-", i)
		check(t, os.Mkdir("/var/lib/"+name, 0o755))
		c.create(t, "/api/v1/persistentvolumes", name, object{"spec": object{
			"capacity": object{"storage": "20Gi"}, "accessModes": []string{"ReadWriteOnce"},
			"local":        object{"path": "/var/lib/" + name},
			"nodeAffinity": object{"required": object{"nodeSelectorTerms": []object{anyNode}}},
		}})
	}
}

// cgroup names the one that holds a run's pods, after the run's own folder.
func cgroup(bin string) string { return filepath.Base(bin) }

// startDNS answers from the cluster's hosts file.
func startDNS(t *testing.T, c *cluster) {
	socket := must(new(net.ListenConfig).ListenPacket(t.Context(), "udp", nodeAddress+":53"))
	t.Cleanup(func() { _ = socket.Close() })
	go func() {
		for packet := make([]byte, 1500); ; {
			size, from, err := socket.ReadFrom(packet)
			if err != nil {
				return
			}
			var m dnsmessage.Message
			if m.Unpack(packet[:size]) != nil || len(m.Questions) != 1 {
				continue
			}
			question := m.Questions[0]
			m.Response, m.Authoritative, m.Additionals = true, true, nil
			switch address := c.lookUp(strings.TrimSuffix(question.Name.String(), ".cluster.local.")); {
			case address == "":
				m.RCode = dnsmessage.RCodeNameError
			case question.Type == dnsmessage.TypeA:
				m.Answers = []dnsmessage.Resource{{
					Header: dnsmessage.ResourceHeader{Name: question.Name, Class: question.Class},
					Body:   &dnsmessage.AResource{A: [4]byte(net.ParseIP(address).To4())},
				}}
			}
			_, _ = socket.WriteTo(must(m.Pack()), from)
		}
	}()
}
