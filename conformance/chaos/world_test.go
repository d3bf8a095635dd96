package chaos_test

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/qilbee-tools/platform/conformance/internal/cluster"
	"github.com/qilbee-tools/platform/conformance/internal/programs"
	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor/identity"
	"github.com/qilbee-tools/platform/gateway/client"
	"github.com/qilbee-tools/platform/qilbee/access"
)

// part is a gateway or an executor.
type part struct {
	*cluster.Node
	settings
	name string
	host host
	// client and requests, the number in flight, are a gateway's. key is an executor's.
	client   *client.Client
	requests atomic.Int64
	key      string
	// suffering is held for the length of a fault.
	suffering sync.Mutex
	// blackouts are when an executor may have lost the evidence of what it held or was sent,
	// or a gateway's clock was skewed. They need suffering.
	blackouts [][2]time.Time
}

// world is a database, two gateways, and executors of two kinds. A full run adds Vault, and gives each part a host.
type world struct {
	*run
	network             *network
	database            *database
	vault               *vaultServer
	gateways, executors []*part
	tallies             *tallies
	// effectsAddress is that of the server that counts the sandboxes' effects.
	effectsAddress string
	// control turns knobs.
	control *http.Client
	// spoilRate changes only while there are no faults.
	spoilRate float64
}

func newWorld(t *testing.T) *world {
	w := &world{run: newRun(t), network: loopback()}
	roles := []string{gatewayRole, gatewayRole, scriptedRole, scriptedRole, sandboxRole}
	if *full {
		w.network, roles = newNetwork(t), append(roles, sandboxRole)
	} else {
		t.Log("partitions, Vault and failovers are left out: they need -chaos.full, and network namespaces")
	}
	w.database, w.tallies = startDatabase(w.run, w.network), newTallies(w.run)
	w.effectsAddress = w.tallies.serveEffects(w.network.outside.address)
	hosts := make([]host, len(roles))
	for i := range hosts {
		hosts[i] = w.network.addHost()
	}

	shared := settings{
		Ledger:   w.tallies.file.Name(),
		Dir:      t.TempDir(),
		Database: w.database.url,
		Token:    access.NewToken(),
	}
	control := &http.Transport{DisableKeepAlives: true}
	w.control = &http.Client{Transport: control, Timeout: time.Minute}
	if *full {
		shared.Certificate = filepath.Join(t.TempDir(), "certificate.pem")
		writeCertificate(shared.Certificate, append(hosts, w.network.outside)...)
		control.TLSClientConfig = &tls.Config{RootCAs: trusting(shared.Certificate)}
		w.vault = startVault(w.run, w.network.outside, shared.Certificate)
		shared.Vault, shared.VaultTokenFile = w.vault.root.Address(), w.vault.tokenFile
	}
	bin := t.TempDir()
	must(0, os.Symlink(must(os.Executable()), filepath.Join(bin, "qilbeed")))
	for i, role := range roles {
		p := &part{settings: shared, name: fmt.Sprint(role, "-", i%2), host: hosts[i]}
		if role != gatewayRole {
			p.settings = settings{Ledger: shared.Ledger, Certificate: shared.Certificate, Dir: w.executorDir()}
		}
		p.Role, p.Address = role, fmt.Sprint(p.host.address, ":", cluster.FreePort())
		env := []string{"SETTINGS=" + string(must(json.Marshal(p.settings)))}
		p.host.do(func() { p.Node = cluster.StartNode(t, programs.Bin(bin), env, p.name) })
		w.add(p)
	}
	w.awaitExecutors()
	return w
}

// executorDir returns a folder that the sandbox's user can enter, as it must to be given files.
func (w *world) executorDir() string {
	dir := w.TempDir()
	must(0, os.Chmod(filepath.Dir(dir), 0o711))
	return dir
}

func (w *world) add(p *part) {
	if p.Role == gatewayRole {
		p.client = must(client.New(client.Config{
			URL: p.URL, Token: p.Token, Patience: patience, Transport: &http.Transport{MaxIdleConnsPerHost: 256},
		}))
		w.gateways = append(w.gateways, p)
		return
	}
	dir := identity.Dir(p.Dir)
	p.key = contracts.PublicKey(must(dir.Key()))
	w.retry(func() error {
		_, err := w.gateways[0].client.RegisterExecutor(w.ctx, p.name, contracts.ExecutorRequest{
			URL: p.URL, Credential: must(dir.Credential()), PublicKey: p.key,
		})
		return err
	})
	w.executors = append(w.executors, p)
}

func (w *world) executor(name string) *part {
	return w.executors[slices.IndexFunc(w.executors, func(p *part) bool { return p.name == name })]
}

// restart starts a part that was killed.
func (w *world) restart(p *part) {
	w.retry(func() error { return p.host.try(func() error { return p.Start(w.ctx) }) })
	w.set(p, knobs{})
}

func (w *world) set(p *part, k knobs) {
	k.Spoil = max(k.Spoil, w.spoilRate)
	w.retry(func() error {
		response, err := w.control.Post(p.URL+"/knobs", "application/json", bytes.NewReader(must(json.Marshal(k))))
		if err == nil {
			response.Body.Close()
		}
		return err
	})
}

func (w *world) setSpoilRate(rate float64) {
	w.spoilRate = rate
	for _, gateway := range w.gateways {
		w.set(gateway, knobs{})
	}
}

// awaitExecutors waits until each gateway has an executor to give calls to.
func (w *world) awaitExecutors() {
	for _, gateway := range w.gateways {
		w.retry(func() error {
			ctx, cancel := context.WithTimeout(w.ctx, attemptTimeout)
			defer cancel()
			statuses, err := client.Collect(gateway.client.Executors(ctx))
			if err == nil &&
				!slices.ContainsFunc(statuses, func(s contracts.ExecutorStatus) bool { return s.Healthy }) {
				return fmt.Errorf("%s has no healthy executor: %+v", gateway.name, statuses)
			}
			return err
		})
	}
}

// awaitIdentity gives the gateways, which look once a second, the time to record that the database has failed over.
func (w *world) awaitIdentity() {
	w.awaitExecutors()
	time.Sleep(2 * time.Second)
	w.awaitExecutors()
}
