package client

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"testing"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/problem"
)

func getLocally(ctx context.Context, api http.HandlerFunc) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://local/", nil)
	if err != nil {
		return nil, err
	}
	return localTransport{api: api}.RoundTrip(request)
}

func TestALocalReplyIsReadAsItIsWrittenAndClosingItHangsUp(t *testing.T) {
	hungUp := make(chan error)
	response, err := getLocally(t.Context(), func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, "first")
		<-r.Context().Done()
		_, err := io.WriteString(w, "second")
		hungUp <- err
	})
	if err != nil {
		t.Fatal(err)
	}
	first := make([]byte, len("first"))
	if _, err := io.ReadFull(response.Body, first); err != nil || string(first) != "first" {
		t.Errorf("read %q, %v", first, err)
	}
	response.Body.Close()
	if <-hungUp == nil {
		t.Error("a write after the hang-up succeeded")
	}
}

func TestALocalRequestEndsWithItsContextThoughTheAPIGoesOn(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	_, err := getLocally(ctx, func(http.ResponseWriter, *http.Request) {
		cancel()
		<-t.Context().Done()
	})
	if !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestAPartOfALocalReplyDoesNotPassForTheWhole(t *testing.T) {
	for name, api := range map[string]http.HandlerFunc{
		"panic": func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
		"short": func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Content-Length", "9") },
	} {
		response, err := getLocally(t.Context(), api)
		if err != nil {
			t.Fatal(err)
		}
		if _, err := io.ReadAll(response.Body); err == nil {
			t.Errorf("%s: the reply looks whole", name)
		}
		response.Body.Close()

		inline := localTransport{api: api, inline: true}
		if response, err := inline.RoundTrip(response.Request); err == nil {
			response.Body.Close()
			t.Errorf("%s: the inline reply looks whole", name)
		}
	}
}

func TestAFrontEndsEventsAreReadAsTheyAreWritten(t *testing.T) {
	c, err := Local(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		_, _ = io.WriteString(w, "event: progress\ndata: {\"progress\":{\"done\":1}}\n\n")
		<-r.Context().Done()
	}), "", "key")
	if err != nil {
		t.Fatal(err)
	}
	for event, err := range c.Events(t.Context(), "one") {
		if err != nil || event.Progress == nil {
			t.Errorf("got %+v, %v", event, err)
		}
		break
	}
}

func TestALocalReadOfADamagedRecordIsNotRepeated(t *testing.T) {
	attempts := 0
	c := Embedded(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		attempts++
		w.Header().Set("Content-Type", "application/problem+json")
		w.WriteHeader(http.StatusInternalServerError)
		_ = json.NewEncoder(w).Encode(problem.From(contracts.Internal.Errorf("a stored record is damaged")))
	}))
	if _, err := c.Tool(t.Context(), "damaged"); !errors.Is(err, contracts.Internal) || attempts != 1 {
		t.Errorf("after %d attempts, it gave %v", attempts, err)
	}
}
