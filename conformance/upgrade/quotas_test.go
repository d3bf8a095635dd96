package upgrade_test

import "github.com/qilbee-tools/platform/contracts"

// quotas limits a tenant that stores nothing else, so that no other step is refused.
func (s scene) quotas() {
	request := contracts.LimitsRequest{Calls: new(int64(100)), StoredBytes: new(int64(1 << 30))}
	must(s.Client.SetLimits(s.ctx, "hosted", request))
}
