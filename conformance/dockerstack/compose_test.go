//go:build docker

package dockerstack

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/ory/dockertest/v3/docker"

	"github.com/qilbee-tools/platform/contracts/digest"
)

// composeShell gives a Compose file a project of its own, which ends with the test.
func composeShell(t *testing.T, file string, env ...string) shell {
	project := prefix + "-" + strings.TrimSuffix(file, ".yaml")
	sh := newShell(t, append(env, "COMPOSE_PROJECT_NAME="+project)...)
	t.Cleanup(func() {
		const compose = `docker compose --project-name "$1" --file "refserver/deploy/$2" --profile client `
		if t.Failed() {
			t.Log(sh.run(t, compose+"logs --tail 50", project, file))
		}
		sh.run(t, compose+"down --volumes --rmi local", project, file)
	})
	return sh
}

func TestCompose(t *testing.T) {
	ports := []string{freePort(t), freePort(t)}
	sh := composeShell(t, "compose.yaml", "QILBEE_GATEWAY_1_PORT="+ports[0], "QILBEE_GATEWAY_2_PORT="+ports[1])
	sh.expect(t, `"hello-world"`, documented(t, "client ship"))

	sh.dir += "/refserver/deploy"
	if report := sh.run(t, documented(t, "qilbeed doctor")); !strings.Contains(report, "ok    bucket") {
		t.Errorf("doctor did not check the bucket:\n%s", report)
	}
	sh.run(t, strings.ReplaceAll(documented(t, "qilbee login"), "7481", ports[0]))
	token := sh.run(t, "docker compose run --rm --no-deps -T bootstrap cat /home/qilbee/first-key")
	onHost := func(port string) shell {
		env := []string{
			"QILBEE_URL=https://127.0.0.1:" + port,
			"QILBEE_TOKEN=" + token,
			"QILBEE_CA_FILE=" + sh.home + "/qilbee-ca.pem",
		}
		return shell{sh.dir, sh.home, slices.Concat(sh.env, env)}
	}
	callThroughEach := func(t *testing.T) {
		for _, port := range ports {
			onHost(port).expect(t, `"port-`+port+`"`, `qilbee call slugify "$1"`, `{"text": "Port `+port+`"}`)
		}
	}

	engine := newEngine(t)
	services := map[string]*docker.Container{}
	for _, name := range []string{"postgres", "vault", "seaweedfs", "executor", "gateway-1", "gateway-2"} {
		container, err := engine.Client.InspectContainer(sh.run(t, `docker compose ps --quiet "$1"`, name))
		check(t, err)
		services[name] = container
	}

	t.Run("each gateway calls the tool", callThroughEach)

	t.Run("only the gateways are published, on loopback", func(t *testing.T) {
		var published []string
		for _, name := range slices.Sorted(maps.Keys(services)) {
			for _, bindings := range services[name].NetworkSettings.Ports {
				for _, binding := range bindings {
					published = append(published, name+" "+binding.HostIP)
				}
			}
		}
		if !slices.Equal(published, []string{"gateway-1 127.0.0.1", "gateway-2 127.0.0.1"}) {
			t.Errorf("published: %q", published)
		}
	})

	t.Run("the executor is not privileged", func(t *testing.T) {
		sh.expect(t, "Uid: 10001 CapBnd: 0000000000000000 NoNewPrivs: 1",
			`docker compose exec -T executor grep -E '^(Uid|CapBnd|NoNewPrivs):' /proc/1/status | cut -f 1,2 | xargs`)
	})

	t.Run("the executor is under its seccomp profile", func(t *testing.T) {
		// Neither needs a privilege, and Docker's own profile allows the first.
		const script = "import ctypes; libc = ctypes.CDLL(None); print(libc.personality(0), libc.unshare(0))"
		sh.expect(t, "-1 -1", `docker compose exec -T executor python3 -c "$1"`, script)
	})

	t.Run("a tool gets the sandbox's errors, and not the container's", func(t *testing.T) {
		const tool = `
import ctypes, errno

def probe() -> str:
    """Names the errors of two system calls that both filters refuse."""
    libc = ctypes.CDLL(None, use_errno=True)
    libc.personality(0)
    refused = ctypes.get_errno()
    libc.syscall(1000)
    return f"{errno.errorcode[refused]} {errno.errorcode[ctypes.get_errno()]}"`
		const ship = `cd; echo "$1" >probe.py; echo "$2" >probe.jsonl; qilbee ship probe.py --cases probe.jsonl`
		onHost(ports[0]).run(t, ship, tool, `{"input": {}, "expected": "EPERM ENOSYS"}`)
	})

	// A TypeScript tool cannot be shipped here, since its compiler comes from a registry.
	t.Run("the executor has npm, and its sandbox runs Node.js", func(t *testing.T) {
		sh.run(t, "docker compose exec -T executor npm --version")
		// An executor offers only a runtime that it has started in a sandbox.
		if executors := onHost(ports[0]).run(t, "qilbee executor list"); !strings.Contains(executors, "node-") {
			t.Errorf("the executor does not offer Node.js:\n%s", executors)
		}
	})

	t.Run("the executor reaches none of the storage", func(t *testing.T) {
		const connect = `docker compose exec -T "$1" bash -c 'timeout 3 bash -c ": </dev/tcp/$0" && echo reached || echo unreachable' "$2"`
		sh.expect(t, "reached", connect, "executor", "gateway-1/7470")
		for name, port := range map[string]string{"postgres": "5432", "vault": "8200", "seaweedfs": "8333"} {
			for _, network := range services[name].NetworkSettings.Networks {
				// By address, since a name that does not resolve would prove less.
				sh.expect(t, "reached", connect, "gateway-1", network.IPAddress+"/"+port)
				sh.expect(t, "unreachable", connect, "executor", network.IPAddress+"/"+port)
			}
		}
	})

	t.Run("the bucket needs its key", func(t *testing.T) {
		const get = `docker compose exec -T gateway-1 curl --silent --output /dev/null --write-out '%{http_code}' ` +
			`--cacert /secrets/bucket-ca.pem "$1" || true`
		sh.expect(t, "403", get, "https://seaweedfs:8333/qilbee")
		sh.expect(t, "000", get, "http://seaweedfs:8888/buckets/qilbee/")
	})

	t.Run("no log holds the first key or the bucket's", func(t *testing.T) {
		logs := sh.run(t, "docker compose logs")
		bucketSecret := sh.run(t, "docker compose exec -T gateway-1 cat /secrets/bucket-secret")
		if strings.Contains(logs, token) || strings.Contains(logs, bucketSecret) {
			t.Error("one does")
		}
	})

	t.Run("down and up lose nothing", func(t *testing.T) {
		const call = `qilbee call slugify '{"text": "Kept"}' --id kept --json`
		receipt := onHost(ports[0]).run(t, call)
		const file = `curl --fail --silent --show-error --cacert "$QILBEE_CA_FILE" --oauth2-bearer "$QILBEE_TOKEN" ` +
			`"$QILBEE_URL/v1/scopes/default/files/$1" "${@:2}"`
		const content = "a file that is kept"
		sum := string(digest.Bytes([]byte(content)))
		onHost(ports[0]).run(t, file, sum, "--request", "PUT", "--data-binary", content)
		sh.run(t, `docker compose exec -T seaweedfs grep --quiet --recursive "$1" /var/lib/qilbee`, content)
		sh.run(t, "docker compose down; docker compose up --wait")
		onHost(ports[1]).expect(t, content, file, sum)
		if replayed := onHost(ports[1]).run(t, call); replayed != receipt {
			t.Errorf("the receipt was\n%s\nand is now\n%s", receipt, replayed)
		}
		callThroughEach(t)
	})
}
