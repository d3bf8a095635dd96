package main

import (
	"context"

	"github.com/qilbee-tools/platform/contracts"
)

// quota compares the calls of a tenant that has every quota with those of one that has none.
func (b *bench) quota(ctx context.Context) error {
	const plenty = int64(1 << 40)
	var parties []party
	for _, name := range []string{"limited", "unlimited"} {
		s, err := b.startServer(ctx)
		if err != nil {
			return err
		}
		if err := trivialTool.ship(ctx, s.client); err != nil {
			return err
		}
		if name == "limited" {
			limits := contracts.LimitsRequest{Calls: new(plenty), CPUMS: new(plenty), StoredBytes: new(plenty)}
			if _, err := s.client.SetLimits(ctx, "operator", limits); err != nil {
				return err
			}
		}
		parties = append(parties, s.party(name, trivialTool.calls(s.client)))
	}
	return b.compare(ctx, b.turn, comparison{"quota, p50 of a call", p50, parties[0], parties[1], atMost(1.1)})
}
