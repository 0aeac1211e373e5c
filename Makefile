GOLANGCI_LINT ?= golangci-lint
SEEDS ?= 50000
SEED ?= 1
MODE ?= cluster
FAULTS ?= 200
DELEGATIONS ?= 100000
BENCH ?= .

.PHONY: build demo test test-node test-browser lint simulate chaos cluster bench bench-wide dist

build:
	go build -o bin/devir ./cmd/devir

demo: build
	bin/devir demo

# `make test TESTFLAGS=-race` adds the race detector, which needs a C compiler.
# Several packages mostly wait for real timeouts, so more run at once than a small machine has cores.
# Go's test cache does not know the sources of the binaries that tests start, so -count 1 turns it off.
# -short skips no test. It lowers the number of seeds, kills and calls. Package bench has only benchmarks.
test:
ifdef FULL
	GOGC=$${GOGC:-400} go test -count 1 -p 4 $(TESTFLAGS) ./...
else
	GOGC=$${GOGC:-400} go test -count 1 -p 4 -short $(TESTFLAGS) $$(go list ./... | grep -v -e /test/chaos$$ -e /bench$$)
	@echo "That ran at reduced volume, without test/chaos. make test FULL=1 runs everything."
endif

# Peers and examples in other languages. It needs Node.js 26, npm, python3 and curl.
test-node:
	cd test/node && npm ci --ignore-scripts --no-audit --no-fund
	go test -tags node -count 1 ./test/node
	go test -tags node -count 1 -run Script ./examples

# The console's journeys. It needs npm, and Chromium on PATH or in $CHROMIUM.
test-browser:
	cd test/browser && npm ci --ignore-scripts --no-audit --no-fund
	go test -tags browser -count 1 ./test/browser

lint:
	go vet -tags node,browser ./...
	$(GOLANGCI_LINT) run ./...
	cd bench/dbos && $(GOLANGCI_LINT) run ./...

simulate:
	go test ./internal/testing/simulator -timeout 0 -seeds $(SEEDS)

chaos:
	go test ./test/chaos -v -count 1 -timeout 0 -mutate=false -mode $(MODE) -seed $(SEED) -faults $(FAULTS) -delegations $(DELEGATIONS)

cluster:
	go build -o bin/cluster ./internal/testing/cluster/local
	bin/cluster

# Devir beside DBOS. It needs a PostgreSQL server's programs, and finds them with pg_config.
bench:
	cd bench/dbos && go run .

bench-wide:
	go test ./bench -run '^$$' -bench '$(BENCH)' -benchtime 1x -timeout 0

dist:
	deploy/dist.sh
