package client

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"io"
	"iter"
	"net/http"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/strictjson"
)

// maxEventBytes allows for all of a call's logs in one event, with every byte escaped.
const maxEventBytes = 1 << 20

// Events yields a call's logs and progress as they come, and last its final state. It goes on after a
// cut, and yields no logs twice. A call that is not reserved yet is contracts.NotFound. It stops after an error.
func (c *Client) Events(ctx context.Context, id string) iter.Seq2[contracts.CallEvent, error] {
	return func(yield func(contracts.CallEvent, error) bool) {
		r, _ := newRequest(http.MethodGet, c.scoped("invocations", id, "events"), nil) // only a message can be invalid
		stream := eventStream{yield: yield}
		err := c.repeat(ctx, r, func() *failure {
			header := http.Header{"Accept": {"text/event-stream"}}
			if stream.position != "" {
				header.Set("Last-Event-ID", stream.position)
			}
			position, began := stream.position, time.Now()
			failed := c.receive(ctx, r, header, stream.read)
			if failed != nil {
				// A quiet call has nothing new to show for a stream that worked.
				wasOpen := stream.heardAt.Sub(began) > c.config.Patience/2
				failed.progressed = stream.position != position || wasOpen
			}
			return failed
		})
		if err != nil {
			yield(contracts.CallEvent{}, err)
		}
	}
}

// eventStream reads server-sent events, over any number of connections.
type eventStream struct {
	yield func(contracts.CallEvent, error) bool
	// position is the ID of the last event that had one.
	position string
	heardAt  time.Time
}

// read returns nil once the call has ended, or the caller has had enough.
func (s *eventStream) read(body io.Reader) error {
	lines := bufio.NewScanner(body)
	lines.Buffer(nil, maxEventBytes)
	var name, id string
	var data []byte
	for lines.Scan() {
		s.heardAt = time.Now()
		field, value, _ := bytes.Cut(lines.Bytes(), []byte(":"))
		switch value = bytes.TrimPrefix(value, []byte(" ")); {
		case string(field) == "event":
			name = string(value)
		case string(field) == "id":
			id = string(value)
		case string(field) == "data" && len(data) < maxEventBytes:
			data = append(append(data, value...), '\n')
		case len(lines.Bytes()) == 0:
			if more, err := s.deliver(name, data); !more {
				return err
			}
			s.position = cmp.Or(id, s.position)
			name, id, data = "", "", nil
		}
	}
	return cmp.Or(lines.Err(), io.ErrUnexpectedEOF)
}

// deliver passes over the kinds of event that a later server may add.
func (s *eventStream) deliver(name string, data []byte) (more bool, err error) {
	if name != contracts.EventLogs && name != contracts.EventProgress && name != contracts.EventEnd {
		return true, nil
	}
	var event contracts.CallEvent
	if strictjson.Unmarshal(data, &event) != nil {
		return false, errForeign
	}
	return s.yield(event, nil) && name != contracts.EventEnd, nil
}
