package developer

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/problem"
	"github.com/qilbee-tools/platform/gateway/client"
)

func TestAWorkerRepeatsAClaimThatAProxyAnswered(t *testing.T) {
	var mu sync.Mutex
	var claims []string
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		if claims = append(claims, r.URL.Path); len(claims) == 1 {
			http.NotFound(w, r)
			return
		}
		problem.From(contracts.Unauthenticated.Errorf("revoked")).ServeHTTP(w, r)
	}))
	defer server.Close()
	c, _ := client.New(client.Config{URL: server.URL, Patience: 1})

	err := Worker{Client: c}.Run(t.Context())
	mu.Lock()
	defer mu.Unlock()
	if !errors.Is(err, contracts.Unauthenticated) || len(claims) != 2 || claims[0] != claims[1] {
		t.Errorf("it stopped with %v after %v, want one claim repeated until the key is refused", err, claims)
	}
}

func TestARejectionIsFreeOnlyIfTheProviderSaidSo(t *testing.T) {
	if report := new(modelCall).outcome(t.Context(), Reply{}, ErrRejected); !report.GiveUp || report.Tokens == nil {
		t.Errorf("the provider's rejection gave %+v", report)
	}
	if report := new(modelCall).outcome(t.Context(), Reply{}, &LostError{Cause: ErrRejected}); !report.GiveUp ||
		report.Tokens != nil {
		t.Errorf("a proxy's rejection gave %+v", report)
	}
}
