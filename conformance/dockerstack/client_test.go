//go:build docker

package dockerstack

import (
	"archive/tar"
	"bytes"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/ory/dockertest/v3"
	"github.com/ory/dockertest/v3/docker"
)

func TestBareClientShipsAndCalls(t *testing.T) {
	s := startStack(t)
	image := s.image(t, "client")
	work := filepath.Join(t.TempDir(), "work")
	check(t, os.CopyFS(work, os.DirFS(example)))
	qilbee := func(args ...string) *dockertest.Resource {
		return s.start(t, dockertest.RunOptions{
			Repository: image, Cmd: args, Networks: []*dockertest.Network{s.servers},
			Mounts: []string{s.operatorHome, work + ":/work:ro"}, Env: []string{"QILBEE_CA_FILE=/home/qilbee/ca.pem"},
		})
	}

	s.finish(t, qilbee("ship", "slugify.py", "--cases", "cases.jsonl"))
	call := qilbee("call", "slugify", `{"text": "No Python here"}`)
	if output := s.finish(t, call); output != `"no-python-here"` {
		t.Errorf("the call printed %s", output)
	}
	if diff := cmp.Diff(
		[]string{"etc/ssl/certs/ca-certificates.crt", "usr/local/bin/qilbee"}, s.files(t, call),
	); diff != "" {
		t.Errorf("the client's files (-want +got):\n%s", diff)
	}
}

// files lists a container's files, but for the empty ones that Docker mounts its own over.
func (e engine) files(t *testing.T, container *dockertest.Resource) (names []string) {
	var exported bytes.Buffer
	check(
		t, e.Client.ExportContainer(docker.ExportContainerOptions{ID: container.Container.ID, OutputStream: &exported}),
	)
	for archive := tar.NewReader(&exported); ; {
		file, err := archive.Next()
		if err == io.EOF {
			return names
		}
		check(t, err)
		if file.Size > 0 {
			names = append(names, file.Name)
		}
	}
}
