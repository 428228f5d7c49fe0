export CGO_ENABLED := 0

# Cached findings name their files by path, so a cache that another checkout wrote defeats `nolint`.
export GOLANGCI_LINT_CACHE := $(CURDIR)/.cache/lint

# The end-to-end tests build the binary themselves, unless they are given one.
with_binary := SPANLOOM_TEST_BINARY=$(CURDIR)/bin/spanloom
on_apache := $(with_binary) SPANLOOM_TEST_KAFKA=apache
tags := kafka,tools,collector,soak,planted,history,memory

# For the race detector: the packages that start goroutines or take locks, and the end-to-end tests that run the most at once.
concurrent = $(sort $(dir $(addprefix ./,$(shell grep -rlE '^\s+go \w|\.Go\W|Mutex' --include='*.go' --exclude='*_test.go' --exclude-dir=testing --exclude-dir=test */))))
race_e2e := TwoInstancesKeep|StopAndStart|EmbeddedBrokerSurvives|DemoPrints|CaptureNeeds|NewInstanceGives

.PHONY: build build-race test lint test-race test-compat test-memory test-sim test-kafka test-fault test-tools test-collector test-browser test-soak check-deploy bench release

build:
	go build -o bin/spanloom ./cmd/spanloom

build-race:
	CGO_ENABLED=1 go build -race -o bin/spanloom-race ./cmd/spanloom

test:
	go test ./...

lint:
	go vet -tags $(tags) ./...
	golangci-lint run --build-tags $(tags) ./...
	go mod tidy -diff
	git grep -lE '^#!/usr/bin/env bash' | xargs shellcheck
	test/examples/python --lint

test-race: build-race
	CGO_ENABLED=1 go test -race -vet=off $(concurrent)
	GORACE=halt_on_error=1 SPANLOOM_TEST_BINARY=$(CURDIR)/bin/spanloom-race go test -count=1 -run '$(race_e2e)' ./test/e2e

test-compat: build
	$(with_binary) go test -count=1 -tags history ./test/compat

test-memory: build
	$(with_binary) go test -count=1 -tags memory -timeout 30m -v ./test/memory $(ARGS)

test-sim:
	go test -tags planted -run Planted ./internal/engine/sim
	go test -timeout 2h ./internal/engine/sim -seeds 20000

test-kafka: build
	$(on_apache) go test -count=1 ./test/e2e

test-fault: build
	$(on_apache) go test -count=1 -tags kafka,history ./test/fault

test-tools: build
	$(on_apache) go test -count=1 -tags tools ./test/e2e $(ARGS)

test-collector: build
	$(with_binary) deploy/check collector
	$(with_binary) go -C test/collector test -count=1 -tags remove_all_sd .
	$(on_apache) go test -count=1 -tags collector ./test/examples
	$(on_apache) go test -count=1 -tags collector -run Collector ./test/e2e

test-browser: build
	$(with_binary) test/browser/run

test-soak: build
	$(with_binary) go test -count=1 -timeout 1h -tags memory -v ./test/memory -times 10
	go test -count=1 -timeout 1h -tags soak -v -run 'AtMostOneIncident|HundredThousandNames' ./incident
	$(on_apache) go test -count=1 -timeout 1h -tags soak -v ./test/fault
	$(on_apache) go test -count=1 -timeout 1h -tags kafka -v -run ThreeBrokers ./test/fault -rounds 10
	$(on_apache) go test -count=1 -timeout 1h -tags kafka -v -run BrokerRestart ./test/fault -kills 20
	$(with_binary) go test -count=1 -timeout 1h -v -run PowerCuts ./test/e2e -cuts 200
	$(on_apache) SPANLOOM_TEST_BROKERS=3 go test -count=1 -timeout 1h -tags kafka,history -skip ThreeBrokers ./test/fault
	$(on_apache) go test -count=1 -timeout 1h -tags soak -v -run Soak ./test/e2e

check-deploy: build
	$(with_binary) deploy/check

bench: build
	go run ./test/bench -collector "$$(test/collector/get)" $(ARGS)

release:
	deploy/release $(VERSION)
