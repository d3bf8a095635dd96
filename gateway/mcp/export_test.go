package mcp

import "time"

// Waiting returns a server that answers that soon about a call which has not ended.
func (s Server) Waiting(wait time.Duration) Server {
	s.wait = wait
	return s
}
