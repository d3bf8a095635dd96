package transfer_test

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"testing"
	"testing/synctest"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/internal/transfer"
)

const mib = 1 << 20

// fill claims pieces for an owner until one is refused, and returns how to end each.
func fill(t *testing.T, budget *transfer.Budget, owner string, piece int) (ends []func()) {
	for {
		ctx, end := budget.Open(t.Context(), owner)
		if err := transfer.Resize(ctx, piece); err != nil {
			if !errors.Is(err, contracts.Overloaded) {
				t.Fatal(err)
			}
			return ends
		}
		ends = append(ends, end)
	}
}

func TestOwnersLeaveRoomForOthers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var budget transfer.Budget
		for _, want := range []struct {
			owner  string
			pieces int
		}{{"a", 4}, {"b", 2}, {"c", 1}, {"d", 0}} {
			if got := len(fill(t, &budget, want.owner, 16*mib)); got != want.pieces {
				t.Errorf("%s got %d pieces, want %d", want.owner, got, want.pieces)
			}
		}
		ctx, _ := budget.Open(t.Context(), "a")
		if err := transfer.Resize(ctx, transfer.Small); err != nil {
			t.Errorf("a small message is refused: %v", err)
		}
	})
}

func TestTwoOwnersCannotTakeEverything(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var budget transfer.Budget
		fill(t, &budget, "a", 64*mib)
		for piece := 64 * mib; piece >= mib; piece -= mib {
			fill(t, &budget, "b", piece)
		}
		if len(fill(t, &budget, "c", mib)) == 0 {
			t.Error("a third owner has no room")
		}
	})
}

func TestAMessageWaitsForRoom(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var budget transfer.Budget
		time.AfterFunc(time.Second, fill(t, &budget, "a", 500*mib)[0])
		ctx, _ := budget.Open(t.Context(), "a")
		began := time.Now()
		if err := transfer.Resize(ctx, mib); err != nil || time.Since(began) != time.Second {
			t.Errorf("after %v: %v", time.Since(began), err)
		}
	})
}

func TestNestedWorkSharesAClaimAndCannotShrinkIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var budget transfer.Budget
		outer, endOuter := budget.Open(t.Context(), "a")
		inner, endInner := budget.Open(outer, "a")
		if err := errors.Join(
			transfer.Resize(outer, 64*mib), transfer.Resize(inner, 64*mib), transfer.Resize(inner, 0),
		); err != nil {
			t.Fatal(err)
		}
		endInner()
		if got := len(fill(t, &budget, "a", mib)); got != 0 {
			t.Errorf("%d MiB were given back early", got)
		}
		endOuter()
		if err := transfer.Resize(inner, mib); err != nil || len(fill(t, &budget, "a", mib)) != 64 {
			t.Errorf("an ended claim still holds bytes: %v", err)
		}
	})
}

func TestReadHoldsToItsLimit(t *testing.T) {
	for _, limit := range []int{10, transfer.Small, mib} {
		for _, size := range []int{0, limit, limit + 1} {
			for _, length := range []int64{-1, int64(size)} {
				sent := bytes.Repeat([]byte("x"), size)
				got, err := transfer.Read(t.Context(), bytes.NewReader(sent), length, limit)
				if errors.Is(err, contracts.LimitExceeded) != (size > limit) ||
					(size <= limit && !bytes.Equal(got, sent)) {
					t.Errorf("%d bytes of length %d under %d gave %d, %v", size, length, limit, len(got), err)
				}
			}
		}
	}
}

// pipeListener gives a server one connection, on the test's clock.
type pipeListener struct {
	net.Listener
	conns chan net.Conn
}

func (l pipeListener) Accept() (net.Conn, error) {
	if conn, ok := <-l.conns; ok {
		return conn, nil
	}
	return nil, net.ErrClosed
}

func (pipeListener) Close() error { return nil }

func request(t *testing.T, text string, handler http.HandlerFunc) net.Conn {
	client, server := net.Pipe()
	listener := pipeListener{conns: make(chan net.Conn, 1)}
	listener.conns <- server
	close(listener.conns)
	http.Serve(listener, transfer.WithDeadlines(handler))
	t.Cleanup(func() { client.Close() })
	io.WriteString(client, text)
	return client
}

func TestStalledPeersAreDropped(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"GET / HTTP/1.1\r\nHost: h\r\n\r\n":                      30 * time.Second,
		"PUT / HTTP/1.1\r\nHost: h\r\nContent-Length: 9\r\n\r\n": time.Minute,
	} {
		synctest.Test(t, func(t *testing.T) {
			began, failed := time.Now(), make(chan error)
			request(t, text, func(w http.ResponseWriter, r *http.Request) {
				_, err := io.ReadAll(r.Body)
				if err == nil {
					_, err = w.Write(make([]byte, mib))
				}
				failed <- err
			})
			if err := <-failed; !errors.Is(err, os.ErrDeadlineExceeded) || time.Since(began) != want {
				t.Errorf("%.3s: after %v: %v", text, time.Since(began), err)
			}
		})
	}
}

func TestALongWaitAndASlowLinkAreNotDropped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		conn := request(
			t,
			"PUT / HTTP/1.1\r\nHost: h\r\nContent-Length: 1\r\n\r\nx",
			func(w http.ResponseWriter, r *http.Request) {
				io.ReadAll(r.Body)
				wait, cancel := context.WithTimeout(r.Context(), 5*time.Minute)
				defer cancel()
				if <-wait.Done(); r.Context().Err() == nil {
					w.Write(make([]byte, mib))
				}
			},
		)
		response, err := http.ReadResponse(bufio.NewReader(conn), nil)
		if err != nil {
			t.Fatal(err)
		}
		defer response.Body.Close()
		for range 8 {
			time.Sleep(10 * time.Second)
			if _, err := io.CopyN(io.Discard, response.Body, mib/8); err != nil {
				t.Fatal(err)
			}
		}
	})
}
