package vaulttest

import (
	"fmt"
	"testing"
	"time"

	"github.com/hashicorp/vault/api"

	"github.com/qilbee-tools/platform/internal/wait"
)

const raftConfig = `
disable_mlock = true
api_addr      = "http://%[1]s"
cluster_addr  = "https://%[2]s"
listener "tcp" {
  address         = %[1]q
  cluster_address = %[2]q
  tls_disable     = true
}
storage "raft" {
  path                   = %[3]q
  performance_multiplier = 1
}`

// StartCluster runs a Raft cluster of two nodes until the test ends. It is skipped or fails as Start is.
func StartCluster(tb testing.TB) (active, standby *Server) {
	tb.Helper()
	active, standby = startNode(tb), startNode(tb)
	keys, err := active.Root.Sys().Init(&api.InitRequest{SecretShares: 1, SecretThreshold: 1})
	active.check(err)
	for _, node := range []*Server{active, standby} {
		node.unsealKey = keys.Keys[0]
		node.Root.SetToken(keys.RootToken)
	}
	active.Unseal()
	active.await(func() error { return active.Root.Sys().Mount("secret", &api.MountInput{Type: "kv-v2"}) })
	active.prepare()

	_, err = standby.Root.Sys().RaftJoin(&api.RaftJoinRequest{LeaderAPIAddr: active.Address})
	standby.check(err)
	standby.Unseal()
	standby.await(func() error {
		_, err := standby.Root.Logical().Read("secret/config")
		return err
	})
	return active, standby
}

func startNode(tb testing.TB) *Server {
	s := &Server{tb: tb}
	address := s.freeAddress()
	s.run(
		"==> Vault server started", "-config="+s.file(fmt.Sprintf(raftConfig, address, s.freeAddress(), tb.TempDir())),
	)
	s.connect(address)
	return s
}

// await repeats a step until the cluster is ready for it.
func (s *Server) await(step func() error) {
	last, _ := wait.Poll(s.tb.Context(), 90*time.Second, 50*time.Millisecond, func() (last error, done bool, _ error) {
		last = step()
		return last, last == nil, nil
	})
	s.check(last)
}
