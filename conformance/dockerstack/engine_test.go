//go:build docker

package dockerstack

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ory/dockertest/v3"
	"github.com/ory/dockertest/v3/docker"
)

// engine makes images, networks, volumes and containers that end with the test.
type engine struct{ *dockertest.Pool }

func newEngine(t *testing.T) engine {
	pool, err := dockertest.NewPool("")
	check(t, err)
	check(t, pool.Client.Ping())
	pool.MaxWait = 2 * time.Minute
	pool.Client.HTTPClient.Transport = systemPaths{pool.Client.HTTPClient.Transport}
	return engine{pool}
}

// image builds a target of the Dockerfile. It uses BuildKit, which skips unused stages and which dockertest cannot drive.
func (e engine) image(t *testing.T, target string) string {
	name := prefix + "-" + target
	newShell(t).run(
		t,
		`docker build --file refserver/deploy/Dockerfile --target "$1" --tag "$2" --build-arg={GO,DEBIAN,NODE,POSTGRES,VAULT,SEAWEEDFS,PROGRAMS}_IMAGE .`,
		target,
		name,
	)
	t.Cleanup(func() { check(t, e.Client.RemoveImage(name)) })
	return name
}

func (e engine) network(t *testing.T, name string, internal bool) *dockertest.Network {
	network, err := e.CreateNetwork(
		prefix+"-"+name, func(options *docker.CreateNetworkOptions) { options.Internal = internal },
	)
	check(t, err)
	t.Cleanup(func() { check(t, e.Client.RemoveNetwork(network.Network.ID)) })
	network.Network, err = e.Client.NetworkInfo(network.Network.ID)
	check(t, err)
	return network
}

func (e engine) volume(t *testing.T, name string) string {
	volume, err := e.Client.CreateVolume(docker.CreateVolumeOptions{Name: prefix + "-" + name})
	check(t, err)
	t.Cleanup(func() { check(t, e.Client.RemoveVolumeWithOptions(docker.RemoveVolumeOptions{Name: volume.Name})) })
	return volume.Name
}

// start runs a container with no capabilities but those that it names. Others reach it by its host name.
func (e engine) start(t *testing.T, options dockertest.RunOptions) *dockertest.Resource {
	t.Helper()
	options.Name = options.Repository + "-" + rand.Text()[:6]
	container, err := e.RunWithOptions(&options, func(host *docker.HostConfig) {
		host.PublishAllPorts, host.Init, host.CapDrop, host.GroupAdd = false, true, []string{"ALL"}, []string{"10001"}
		host.SecurityOpt = append(host.SecurityOpt, "no-new-privileges=true")
		// Otherwise it would join the default bridge too.
		host.NetworkMode = "none"
		if len(options.Networks) > 0 {
			host.NetworkMode = options.Networks[0].Network.ID
		}
	})
	check(t, err)
	t.Cleanup(func() {
		if t.Failed() {
			stdout, stderr := e.logs(t, container)
			t.Logf("the end of the log of %s:\n%s%s", options.Name, stdout, stderr)
		}
		check(t, e.Purge(container))
	})
	return container
}

// finish waits for a container to succeed, and returns its standard output.
func (e engine) finish(t *testing.T, container *dockertest.Resource) string {
	t.Helper()
	status, err := e.Client.WaitContainerWithContext(container.Container.ID, t.Context())
	check(t, err)
	if status != 0 {
		t.Fatalf("%s exited with status %d", container.Container.Name, status)
	}
	stdout, _ := e.logs(t, container)
	return strings.TrimSpace(stdout)
}

func (e engine) logs(t *testing.T, container *dockertest.Resource) (stdout, stderr string) {
	var out, err strings.Builder
	check(t, e.Client.Logs(docker.LogsOptions{
		Container:    container.Container.ID,
		Stdout:       true,
		Stderr:       true,
		OutputStream: &out,
		ErrorStream:  &err,
		Tail:         "50",
	}))
	return out.String(), err.String()
}

// await repeats a command in a container until it succeeds, and returns its output.
func (e engine) await(t *testing.T, container *dockertest.Resource, command ...string) string {
	t.Helper()
	var output strings.Builder
	check(t, e.Retry(func() error {
		output.Reset()
		status, err := container.Exec(command, dockertest.ExecOptions{StdOut: &output, StdErr: &output})
		// An error means that the container has stopped, and waiting would not help.
		check(t, err)
		if status != 0 {
			return fmt.Errorf("%v exited with status %d: %s", command, status, &output)
		}
		return nil
	}))
	return output.String()
}

// systemPaths gives systempaths=unconfined its meaning. The docker command
// turns that option into two fields which dockertest's HostConfig lacks.
type systemPaths struct{ http.RoundTripper }

func (s systemPaths) RoundTrip(request *http.Request) (*http.Response, error) {
	if !strings.HasSuffix(request.URL.Path, "/containers/create") {
		return s.RoundTripper.RoundTrip(request)
	}
	defer request.Body.Close()
	var container map[string]any
	if err := json.NewDecoder(request.Body).Decode(&container); err != nil {
		return nil, err
	}
	host := container["HostConfig"].(map[string]any)
	options, _ := host["SecurityOpt"].([]any)
	if i := slices.Index(options, "systempaths=unconfined"); i >= 0 {
		host["SecurityOpt"] = slices.Delete(options, i, i+1)
		host["MaskedPaths"] = []string{}
		host["ReadonlyPaths"] = []string{}
	}
	body, err := json.Marshal(container)
	if err != nil {
		return nil, err
	}
	request = request.Clone(request.Context())
	request.Body, request.ContentLength, request.GetBody = io.NopCloser(bytes.NewReader(body)), int64(len(body)), nil
	return s.RoundTripper.RoundTrip(request)
}
