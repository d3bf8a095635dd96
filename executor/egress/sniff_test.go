package egress

import (
	"net"
	"testing"
	"testing/synctest"

	"github.com/qilbee-tools/platform/executor/exchange"
)

func TestInPlaybackAToolThatWaitsForItsHostIsRefused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := New(Config{Player: exchange.NewPlayer(nil, nil)})
		tool, _ := net.Pipe()
		p.serveDirect(t.Context(), tool, []string{"mail.test:25"})
		if _, unexpected := p.Player.Report(); len(unexpected) != 1 || len(p.Traffic(false).Hints) != 1 {
			t.Errorf("got %+v and %+v", unexpected, p.Traffic(false))
		}
	})
}
