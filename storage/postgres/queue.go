package postgres

import (
	"context"
	"slices"
	"sync"
)

// senders is how many batches of one queue may be on their way at once. With two, the
// next gathers while one waits on the server, and one stalled connection stops nothing.
const senders = 2

// queue batches requests with no timer. A request never waits for others: it
// goes at once, or with whatever else came while the senders were busy.
type queue[Request, Reply any] struct {
	// newBatch returns an empty batch.
	newBatch func() batch[Request, Reply]

	mu      sync.Mutex
	waiting []*pending[Request, Reply]
	sending int
}

type batch[Request, Reply any] interface {
	// add takes a request if it can go with the others, as the first always can.
	add(p *pending[Request, Reply]) bool
	// send answers every request that it took.
	send()
}

type pending[Request, Reply any] struct {
	request Request
	ctx     context.Context //nolint:containedctx // it is its caller's, who waits for the reply
	reply   Reply
	outcome chan error
}

func (q *queue[Request, Reply]) do(ctx context.Context, request Request) (reply Reply, err error) {
	p := &pending[Request, Reply]{request: request, ctx: ctx, outcome: make(chan error, 1)}
	q.mu.Lock()
	q.waiting = append(q.waiting, p)
	if q.sending < senders {
		q.sending++
		go q.send()
	}
	q.mu.Unlock()
	select {
	case err := <-p.outcome:
		return p.reply, err
	case <-ctx.Done():
		return reply, ctx.Err()
	}
}

func (q *queue[Request, Reply]) send() {
	for b := q.next(); b != nil; b = q.next() {
		b.send()
	}
}

// next takes the requests that can go together. With none, its caller is no longer a sender.
func (q *queue[Request, Reply]) next() batch[Request, Reply] {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.waiting = slices.DeleteFunc(q.waiting, func(p *pending[Request, Reply]) bool { return p.ctx.Err() != nil })
	if len(q.waiting) == 0 {
		q.sending--
		return nil
	}
	b := q.newBatch()
	q.waiting = slices.DeleteFunc(q.waiting, b.add)
	return b
}
