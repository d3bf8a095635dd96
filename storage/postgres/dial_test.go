package postgres

import (
	"errors"
	"net"
	"os"
	"testing"
	"testing/synctest"
)

func TestASilentServerEndsARead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, server := net.Pipe()
		defer server.Close()
		noticed := false
		if _, err := (deadlineConn{client, func() { noticed = true }}).Read(
			make([]byte, 1),
		); !errors.Is(err, os.ErrDeadlineExceeded) ||
			!noticed {
			t.Errorf("the read gave %v, and the pool was told: %v", err, noticed)
		}
	})
}
