package kubernetes

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"regexp"
	"strings"
	"syscall"
	"testing"
)

// nodeAddress is where pods reach what runs beside the cluster. Their own addresses follow it.
const nodeAddress = "10.99.0.1"

func ip(ctx context.Context, commands ...string) error {
	for _, command := range commands {
		if _, err := run(ctx, strings.Fields("ip "+command)...); err != nil {
			return err
		}
	}
	return nil
}

func startNetwork(t *testing.T) {
	// ip netns keeps its names in /run.
	check(t, syscall.Mount("tmpfs", "/run", "tmpfs", 0, ""))
	// A bridge with no address of its own takes that of a pod, and changes it when the pod leaves.
	check(t, ip(t.Context(), "link set lo up", "link add name pods address 02:00:00:00:00:01 up type bridge",
		"address add "+nodeAddress+"/24 dev pods"))
	t.Cleanup(func() { check(t, ip(context.WithoutCancel(t.Context()), "link delete pods")) })
}

// plugIn makes the nth pod's network namespace.
func plugIn(ctx context.Context, n int) (name, address string, err error) {
	name, address = fmt.Sprint("pod", n), fmt.Sprint("10.99.0.", n+1)
	return name, address, ip(ctx, "netns add "+name,
		"link add name "+name+" up master pods type veth peer name eth0 netns "+name,
		"-n "+name+" address add "+address+"/24 dev eth0", "-n "+name+" link set eth0 up", "-n "+name+" link set lo up")
}

// expose lets pods reach a server that listens on loopback, at the same port of nodeAddress. It may add TLS.
func expose(t *testing.T, server string, secure *tls.Config) string {
	address := must(url.Parse(server))
	local := address.Host
	address.Host = net.JoinHostPort(nodeAddress, address.Port())
	listener := must(new(net.ListenConfig).Listen(t.Context(), "tcp", address.Host))
	if secure != nil {
		listener, address.Scheme = tls.NewListener(listener, secure), "https"
	}
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for {
			front, err := listener.Accept()
			if err != nil {
				return
			}
			go relay(t.Context(), front, local)
		}
	}()
	return address.String()
}

func relay(ctx context.Context, front net.Conn, address string) {
	defer front.Close()
	back, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return
	}
	go func() {
		defer back.Close()
		_, _ = io.Copy(back, front)
	}()
	_, _ = io.Copy(front, back)
}

type endpointSlice struct {
	Metadata  metadata
	Endpoints []struct {
		Addresses  []string
		Hostname   string
		Conditions struct{ Ready bool }
	}
}

// keepHosts stands in for DNS: it keeps a hosts file of each Service's ready endpoints.
func (c *cluster) keepHosts(ctx context.Context) {
	known := map[string]endpointSlice{}
	watch(ctx, c, "/apis/discovery.k8s.io/v1/endpointslices", func(changed endpointSlice, deleted bool) {
		known[changed.Metadata.UID] = changed
		if deleted {
			delete(known, changed.Metadata.UID)
		}
		var hosts strings.Builder
		for _, slice := range known {
			service := slice.Metadata.Labels["kubernetes.io/service-name"] + "." + slice.Metadata.Namespace + ".svc"
			for _, endpoint := range slice.Endpoints {
				if endpoint.Conditions.Ready {
					fmt.Fprintln(&hosts, endpoint.Addresses[0], service)
				}
				if endpoint.Conditions.Ready && endpoint.Hostname != "" {
					fmt.Fprintln(&hosts, endpoint.Addresses[0], endpoint.Hostname+"."+service)
				}
			}
		}
		if os.WriteFile(c.hosts+".new", []byte(hosts.String()), 0o644) == nil {
			_ = os.Rename(c.hosts+".new", c.hosts)
		}
	})
}

// lookUp returns an address of a name, or nothing.
func (c *cluster) lookUp(name string) string {
	hosts, _ := os.ReadFile(c.hosts)
	for line := range strings.Lines(string(hosts)) {
		if address, found := strings.CutSuffix(line, " "+name+"\n"); found {
			return address
		}
	}
	return ""
}

type ingressPath struct {
	Path    string
	Backend struct{ Service struct{ Name string } }
}

// startIngress serves a namespace's one Ingress, whose paths it takes for regular expressions, and returns its URL.
func startIngress(t *testing.T, c *cluster, namespace string) string {
	type rule struct {
		HTTP struct{ Paths []ingressPath }
	}
	type ingress struct{ Spec struct{ Rules []rule } }
	ingresses := list[ingress](t, c, "/apis/networking.k8s.io/v1/namespaces/"+namespace+"/ingresses")
	transport := c.transport()
	transport.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		host, port, _ := net.SplitHostPort(address)
		if found := c.lookUp(host); found != "" {
			return new(net.Dialer).DialContext(ctx, network, net.JoinHostPort(found, port))
		}
		return nil, fmt.Errorf("%s has no endpoint", host)
	}
	server := httptest.NewServer(&httputil.ReverseProxy{Transport: transport, Rewrite: func(r *httputil.ProxyRequest) {
		for _, path := range ingresses[0].Spec.Rules[0].HTTP.Paths {
			if regexp.MustCompile("^" + path.Path).MatchString(r.In.URL.Path) {
				r.SetURL(&url.URL{Scheme: "https", Host: path.Backend.Service.Name + "." + namespace + ".svc:7470"})
				return
			}
		}
	}})
	t.Cleanup(server.Close)
	return server.URL
}

func probe(ctx context.Context, client *http.Client, address string) bool {
	response, err := client.Do(must(http.NewRequestWithContext(ctx, http.MethodGet, address, nil)))
	if err != nil {
		return false
	}
	defer response.Body.Close()
	_, _ = io.Copy(io.Discard, response.Body)
	return response.StatusCode == http.StatusOK
}
