package chaos_test

import (
	"crypto/tls"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"github.com/hashicorp/vault/api"

	"github.com/qilbee-tools/platform/conformance/internal/cluster"
	"github.com/qilbee-tools/platform/storage/vault/vaulttest"
)

const vaultConfig = `
disable_mlock = true
listener "tcp" {
  address       = %[1]q
  tls_cert_file = %[2]q
  tls_key_file  = %[2]q
}
storage "file" { path = %[3]q }`

// vaultServer differs from vaulttest's in serving other hosts, and in keeping its data when it is killed.
type vaultServer struct {
	*run
	root                      *api.Client
	dir, tokenFile, unsealKey string
	// suffering is held for the length of a fault. process needs it.
	suffering sync.Mutex
	process   *exec.Cmd
}

func startVault(r *run, on host, certificate string) *vaultServer {
	address := fmt.Sprint(on.address, ":", cluster.FreePort())
	v := &vaultServer{run: r, dir: r.TempDir()}
	v.tokenFile = filepath.Join(v.dir, "token")
	config := fmt.Appendf(nil, vaultConfig, address, certificate, filepath.Join(v.dir, "data"))
	must(0, os.WriteFile(filepath.Join(v.dir, "vault.hcl"), config, 0o600))
	transport := &http.Transport{TLSClientConfig: &tls.Config{RootCAs: trusting(certificate)}}
	v.root = must(api.NewClient(&api.Config{
		Address: "https://" + address, HttpClient: &http.Client{Transport: transport},
	}))
	v.start()
	r.Cleanup(v.kill)

	keys := must(v.root.Sys().Init(&api.InitRequest{SecretShares: 1, SecretThreshold: 1}))
	v.unsealKey = keys.Keys[0]
	v.root.SetToken(keys.RootToken)
	v.unseal()
	r.retry(func() error { return v.root.Sys().Mount("secret", &api.MountInput{Type: "kv-v2"}) })
	must(0, v.root.Sys().PutPolicy("qilbee", vaulttest.Policy))
	login := must(v.root.Auth().Token().Create(&api.TokenCreateRequest{Policies: []string{"qilbee"}}))
	must(0, os.WriteFile(v.tokenFile, []byte(login.Auth.ClientToken), 0o600))
	return v
}

func (v *vaultServer) start() {
	process := exec.CommandContext(v.Context(), "vault", "server", "-config="+filepath.Join(v.dir, "vault.hcl"))
	process.Env = []string{"HOME=" + v.dir}
	must(0, process.Start())
	v.process = process
	v.retry(func() error {
		_, err := v.root.Sys().SealStatus()
		return err
	})
}

func (v *vaultServer) kill() {
	v.process.Process.Kill()
	v.process.Wait()
}

func (v *vaultServer) unseal() {
	v.retry(func() error {
		_, err := v.root.Sys().Unseal(v.unsealKey)
		return err
	})
}

func pauseVault(b blow) {
	must(0, b.vault.process.Process.Signal(syscall.SIGSTOP))
	time.Sleep(b.sometimes(8 * time.Second)) // longer than a gateway waits for it
	must(0, b.vault.process.Process.Signal(syscall.SIGCONT))
}

func sealVault(b blow) {
	b.retry(b.vault.root.Sys().Seal)
	time.Sleep(b.length)
	b.vault.unseal()
}

func killVault(b blow) {
	b.vault.kill()
	time.Sleep(b.length)
	b.vault.start()
	b.vault.unseal()
}
