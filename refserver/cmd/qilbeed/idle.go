package main

import (
	"net"
	"net/http"
	"sync"
)

const maxIdleConnections = 256

// idleConnections gives back the memory of the connections that a burst leaves open. It
// ends them after a reply, since closing one that is idle could cut off a request on its way.
type idleConnections struct {
	mu   sync.Mutex
	idle map[net.Conn]bool
}

func (c *idleConnections) note(conn net.Conn, state http.ConnState) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.idle, conn)
	if state == http.StateIdle {
		c.idle[conn] = true
	}
}

func (c *idleConnections) tooMany() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.idle) >= maxIdleConnections
}

func limitIdleConnections(server *http.Server) {
	connections, next := &idleConnections{idle: map[net.Conn]bool{}}, server.Handler
	server.ConnState = connections.note
	server.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if connections.tooMany() {
			w.Header().Set("Connection", "close")
		}
		next.ServeHTTP(w, r)
	})
}
