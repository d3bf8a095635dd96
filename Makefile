.PHONY: build dist demo demo-learning test test-vm lint corpus conformance interop clients fuzz chaos bench check-install check-upgrade check-protocol check-gvisor check-kubernetes check-kubelet clean

SEED = 1
CALLS = 100000
SANDBOXED = 5000
FAULTS = 200
FUZZ_TIME = 1m
EMBEDDING_PORT = 7481
PLATFORMS = linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64

build:
	CGO_ENABLED=0 go build -trimpath -o bin/ ./gateway/cmd/qilbee ./refserver/cmd/qilbeed ./conformance/cmd/qilbee-conformance

dist:
	.scripts/dist $(PLATFORMS)

demo:
	@.scripts/install sandbox uv
	@$(MAKE) --no-print-directory build
	@.scripts/demo

demo-learning:
	@.scripts/install sandbox
	@$(MAKE) --no-print-directory build
	CGO_ENABLED=0 go build -trimpath -o bin/ ./docs/examples/businesshost
	@.scripts/demo-learning

TOOLS = $(CURDIR)/.tools
SERVICES_PATH = $(TOOLS)/bin:$(TOOLS)/seaweedfs/bin:$$PATH:/usr/sbin:$(TOOLS)/vault/bin:$(TOOLS)/kubernetes/bin
KUBERNETES_PATH = $(TOOLS)/kubernetes/bin:$(SERVICES_PATH)
WITH_SERVICES = PATH="$(SERVICES_PATH)" .scripts/with-postgres
# These tests do one thing at a time, and the race detector would make them several times slower.
SEQUENTIAL = qilbee/decision|conformance/protocol|conformance/upgrade|refserver/console

# SQLite is C that was translated to Go, and the race detector would make it several times slower.
RACE = -race -gcflags=modernc.org/sqlite/lib=-race=false

# The race detector needs a C compiler. The programs themselves do not. make lint runs go vet.
test:
	@.scripts/install sandbox uv other-python postgres vault seaweedfs haproxy cc chromium gvisor node
	$(WITH_SERVICES) go test $(RACE) -vet=off -count=1 -timeout 28m $$(go list ./... | grep -Ev '/($(SEQUENTIAL))$$')
	CGO_ENABLED=0 $(WITH_SERVICES) go test -trimpath -vet=off -count=1 -timeout 20m $$(go list ./... | grep -E '/($(SEQUENTIAL))$$')
	go test -C docs/examples/billinghost $(RACE) -count=1 .

test-vm:
	@.scripts/test-vm

# With the build's settings, the linter shares its compiled packages.
lint: export CGO_ENABLED = 0
lint: export GOFLAGS += -trimpath
lint:
	@.scripts/install linters clients
	.tools/bin/golangci-lint run
	cd conformance/bench && ../../.tools/bin/golangci-lint run
	cd docs/examples/billinghost && ../../../.tools/bin/golangci-lint run
	.tools/python/bin/ruff check
	.tools/python/bin/ruff format --check
	.tools/python/bin/mypy
	.tools/python/bin/mypy --python-executable .tools/interop/python/bin/python conformance/interop
	for script in conformance/*/*.mjs; do node --check $$script || exit; done

corpus: build
	@test -n "$(CORPORA)" || { echo "usage: make corpus CORPORA=FOLDER"; exit 2; }
	@.scripts/install sandbox uv
	@.scripts/embedding-model --install
	.scripts/embedding-model $(EMBEDDING_PORT) & trap "kill $$!" EXIT; \
	go run ./conformance/cmd/corpus -bin bin -embedding-url http://127.0.0.1:$(EMBEDDING_PORT)/v1 $(ARGS) "$(CORPORA)"

conformance:
	.scripts/conformance

interop: build
	@.scripts/install sandbox uv clients
	PATH="$(CURDIR)/.tools/bin:$$PATH" SEED=$(SEED) .scripts/interop

# The Python and TypeScript clients' own checks, and then one table of faults for all three.
clients: export CGO_ENABLED = 0
clients: build
	@.scripts/install sandbox uv clients
	.scripts/sdk-python
	.scripts/sdk-typescript
	.scripts/node-harness
	.scripts/console-script
	installed=$$(mktemp -d) && trap 'rm -rf "$$installed"' EXIT && \
	.scripts/sdk-python --install "$$installed/python" && .scripts/sdk-typescript --install "$$installed/node" && \
	go test -trimpath -count=1 -parallel 4 ./conformance/clients -python "$$installed/python" -node "$$installed/node"

fuzz:
	@.scripts/fuzz $(FUZZ_TIME)

chaos: export CGO_ENABLED = 0
chaos:
	@.scripts/install sandbox postgres vault
	PATH="$(SERVICES_PATH)" go test -trimpath -count=1 -timeout 0 -v ./conformance/chaos \
		-chaos.full -chaos.calls=$(CALLS) -chaos.sandboxed=$(SANDBOXED) -chaos.faults=$(FAULTS) -chaos.seed=$(SEED)

bench: build
	@.scripts/install sandbox uv postgres gvisor node
	CGO_ENABLED=0 go build -C conformance/bench -trimpath -o ../../bin/qilbee-bench .
	PATH="$(CURDIR)/.tools/bin:$$PATH" .scripts/with-postgres bin/qilbee-bench $(ARGS)

check-install:
	@.scripts/install sandbox
	.scripts/check-install

# With the build's settings, it shares the build's compiled packages.
check-upgrade: export CGO_ENABLED = 0
check-upgrade:
	@.scripts/install sandbox uv postgres vault
	PATH="$$PATH:$(CURDIR)/.tools/vault/bin" go test -trimpath -count=1 -timeout 20m -parallel 3 -v ./conformance/released -released

check-gvisor:
	@.scripts/install sandbox uv postgres vault gvisor node
	CGO_ENABLED=0 $(WITH_SERVICES) go test -trimpath -count=1 -timeout 20m -v ./conformance/e2e -run UnderGVisor -gvisor

check-kubernetes: export CGO_ENABLED = 0
check-kubernetes:
	@.scripts/install sandbox postgres vault kubernetes
	PATH="$(KUBERNETES_PATH)" go test -trimpath -count=1 -timeout 20m -v ./conformance/kubernetes -kubernetes

check-kubelet: export CGO_ENABLED = 0
check-kubelet:
	@.scripts/install sandbox postgres vault kubernetes kubelet
	PATH="$(TOOLS)/kubelet/bin:$(KUBERNETES_PATH)" go test -trimpath -count=1 -timeout 20m -v ./conformance/kubernetes \
		-run Kubelet -kubernetes -kubelet

check-protocol:
	CGO_ENABLED=0 go test -trimpath -count=1 -timeout 20m -v ./conformance/protocol -run TestEveryInterleavingIsSafe -large

clean:
	rm -rf bin dist .tools
