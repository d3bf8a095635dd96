package refserver

import "context"

// NewCall is a call that is about to be reserved.
type NewCall struct{}

// Subscriber is a host's own reader of events.
type Subscriber struct{}

// attachHost applies the host's hooks, and returns the worker role's jobs for them.
func (p *Platform) attachHost() ([]func(context.Context), error) { return nil, nil }
