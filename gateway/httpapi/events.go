package httpapi

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"reflect"

	"github.com/danielgtaylor/huma/v2"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/strictjson"
)

const eventStream = "text/event-stream"

type eventsRequest struct {
	Named
	LogBytes int `header:"Last-Event-ID" minimum:"0" doc:"The ID of the last event that had one, to resume after it."`
}

func (s *server) eventRoutes() {
	event := s.api.OpenAPI().Components.Schemas.Schema(reflect.TypeFor[contracts.CallEvent](), true, "")
	stream(
		s,
		route{"GET " + inScope + "/invocations/{id}/events", "follow-call", "Follow a call's logs and progress"},
		map[string]*huma.MediaType{eventStream: {Schema: &huma.Schema{
			Type: "object", Description: "Each server-sent event", Required: []string{"event", "data"},
			Properties: map[string]*huma.Schema{
				"event": {Type: "string", Enum: []any{"logs", "progress", "end"}},
				"id":    {Type: "string", Description: "How many bytes of the logs have been sent"},
				"data":  {Type: "string", Description: "JSON, as in " + event.Ref},
			},
		}}},
		s.follow,
	)
}

// follow ends a stream after maxWait, so that a key which was revoked meanwhile must be shown again.
func (s *server) follow(ctx context.Context, caller contracts.Principal, r *eventsRequest) (func(huma.Context), error) {
	ctx, cancel := context.WithTimeout(ctx, maxWait)
	events, err := s.Gateway.Events(ctx, caller, r.Scope, r.ID, r.LogBytes)
	if err != nil {
		cancel()
		return nil, err
	}
	return func(response huma.Context) {
		defer cancel()
		response.SetHeader("Content-Type", eventStream)
		response.SetHeader("X-Accel-Buffering", "no")
		response.SetStatus(http.StatusOK)
		connection, logBytes := http.NewResponseController(exchangeOf(ctx).writer), r.LogBytes
		_ = connection.Flush()
		for event := range events {
			logBytes += len(event.Logs)
			if writeEvent(response.BodyWriter(), event, logBytes) != nil {
				return
			}
			_ = connection.Flush() // a writer that cannot has no peer
		}
	}, nil
}

// writeEvent relies on JSON having no line ends, so that no log can pass for an event.
func writeEvent(w io.Writer, event contracts.CallEvent, logBytes int) error {
	data, err := strictjson.Marshal(event)
	switch {
	case err != nil:
	case event.Logs != "":
		_, err = fmt.Fprintf(w, "event: %s\nid: %d\ndata: %s\n\n", contracts.EventLogs, logBytes, data)
	case event.Progress != nil:
		_, err = fmt.Fprintf(w, "event: %s\ndata: %s\n\n", contracts.EventProgress, data)
	case event.State != "":
		_, err = fmt.Fprintf(w, "event: %s\ndata: %s\n\n", contracts.EventEnd, data)
	default:
		_, err = io.WriteString(w, ":\n\n") // a comment, which keeps proxies from dropping the stream
	}
	return err
}
