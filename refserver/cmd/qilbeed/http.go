package main

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"os"
	"time"

	"github.com/qilbee-tools/platform/refserver/config"
)

// lastRequests is how long requests get to finish, once the calls have drained.
const lastRequests = 3 * time.Second

type listener struct {
	net.Listener
	// url is how a program on this machine reaches it.
	url string
}

func listen(ctx context.Context, address string, certificate config.TLS) (listener, error) {
	secure, err := certificate.Server()
	if err != nil {
		return listener{}, err
	}
	socket, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return listener{}, err
	}
	host, port, err := net.SplitHostPort(socket.Addr().String())
	if net.ParseIP(host).IsUnspecified() {
		host = "127.0.0.1"
	}
	if secure != nil {
		return listener{tls.NewListener(socket, secure), "https://" + net.JoinHostPort(host, port)}, err
	}
	return listener{socket, "http://" + net.JoinHostPort(host, port)}, err
}

// serve serves until ctx ends. It then calls drain, while requests are still answered.
func (l listener) serve(ctx context.Context, handler http.Handler, drain func()) error {
	server := &http.Server{
		Handler: handler, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute,
		ErrorLog: slog.NewLogLogger(slog.Default().Handler(), slog.LevelWarn),
	}
	limitIdleConnections(server)
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(l) }()
	var err error
	select {
	case err = <-failed:
	case <-ctx.Done():
	}
	drain()
	within(ctx, lastRequests, func(ctx context.Context) { _ = server.Shutdown(ctx) })
	return errors.Join(err, server.Close())
}

// within runs a step of a shutdown, which gets its time although ctx has ended.
func within(ctx context.Context, limit time.Duration, step func(context.Context)) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), limit)
	defer cancel()
	step(ctx)
}

// announcement is the one line that serve and executor print, once they listen.
type announcement struct {
	URL        string `json:"url"`
	MetricsURL string `json:"metrics_url,omitzero"`
	PublicKey  string `json:"public_key,omitzero"`
}

func announce(a announcement) error { return json.NewEncoder(os.Stdout).Encode(a) }
