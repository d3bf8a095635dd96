package released_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/qilbee-tools/platform/executor/sandbox/sandboxtest"
)

const shopToken = "the-shop's-token"

// A shop is the service at which the tool "order" has its effect. It counts the orders for each item.
type shop struct {
	t    *testing.T
	host string

	mu     sync.Mutex
	orders map[string]int
	holds  map[string]chan struct{}
}

func newShop(t *testing.T) *shop {
	s := &shop{t: t, orders: map[string]int{}, holds: map[string]chan struct{}{}}
	server := httptest.NewServer(s)
	t.Cleanup(server.Close)
	s.host = server.Listener.Addr().String()
	return s
}

func (s *shop) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Header.Get("Authorization") != shopToken {
		http.Error(w, "the token is wrong", http.StatusUnauthorized)
		return
	}
	item := strings.TrimPrefix(r.URL.Path, "/")
	s.mu.Lock()
	s.orders[item]++
	held := s.holds[item]
	s.mu.Unlock()
	if held != nil {
		select {
		case <-held:
		case <-s.t.Context().Done():
		}
	}
	io.WriteString(w, "ordered "+item)
}

func (s *shop) count(item string) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.orders[item]
}

// hold runs start, and waits until the item is ordered. The order gets no answer until release is called.
func (s *shop) hold(item string, start func()) (release func()) {
	s.t.Helper()
	held := make(chan struct{})
	s.mu.Lock()
	s.holds[item] = held
	s.mu.Unlock()
	start()
	sandboxtest.Eventually(s.t, item+" is ordered", func() bool { return s.count(item) > 0 })
	return func() { close(held) }
}

// expectNoRepeats checks every item but the one in the tools' cases, which each evaluation orders.
func (s *shop) expectNoRepeats() {
	s.t.Helper()
	s.mu.Lock()
	defer s.mu.Unlock()
	for item, count := range s.orders {
		if item != "sample" && count != 1 {
			s.t.Errorf("%s was ordered %d times", item, count)
		}
	}
}
