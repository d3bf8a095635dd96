//go:build docker

package dockerstack

import (
	"context"
	"errors"
	"net"
	"testing"

	"github.com/ory/dockertest/v3"
	"github.com/ory/dockertest/v3/docker"

	"github.com/qilbee-tools/platform/conformance"
)

func TestConformance(t *testing.T) {
	s := startStack(t)
	conformance.Run(t, conformance.Target{
		URL:       s.urls[0],
		Replicas:  s.urls[1:],
		Token:     s.token,
		Transport: s.transport,
		Levels: []conformance.Level{
			conformance.Core,
			conformance.Python,
			conformance.Paired,
			conformance.Composition,
			conformance.Development,
			conformance.Learning,
			conformance.MCP,
			conformance.Files, conformance.Effects,
		},
		Executor: conformance.Endpoint{
			Listen: net.JoinHostPort(s.hostAddress, "0"),
			Host:   s.hostAddress,
			TLS:    s.hostTLS,
		},
		Gateway:      s.hooks(s.gateways...),
		RealExecutor: s.hooks(s.executor),
		Database:     s.hooks(s.postgres),
	})
}

// hooks kill containers with SIGKILL, and start them again on the same data.
func (e engine) hooks(containers ...*dockertest.Resource) conformance.Hooks {
	return conformance.Hooks{
		Kill: func(ctx context.Context) (err error) {
			for _, container := range containers {
				err = errors.Join(err, e.Client.KillContainer(
					docker.KillContainerOptions{ID: container.Container.ID, Signal: docker.SIGKILL, Context: ctx},
				))
			}
			for _, container := range containers {
				if err == nil {
					_, err = e.Client.WaitContainerWithContext(container.Container.ID, ctx)
				}
			}
			return err
		},
		Start: func(ctx context.Context) (err error) {
			for _, container := range containers {
				err = errors.Join(err, e.Client.StartContainerWithContext(container.Container.ID, nil, ctx))
			}
			return err
		},
	}
}
