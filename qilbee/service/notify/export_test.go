package notify

import "context"

// Sweeper returns one pass of the search for unknown calls, so that a test need not wait for the next.
func (s Service) Sweeper() func(context.Context) error { return newSweeper(s).sweep }
