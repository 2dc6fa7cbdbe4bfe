# Run "make help" for the targets; docs/internals/contributing.md explains them.

VERSION  := 1.1.0
PREFIX   ?= /usr/local
GO       ?= go
FUZZTIME ?= 20s
TOOLS    := $(CURDIR)/.tools
VENV     := $(TOOLS)/venv/bin

# With -trimpath, what is compiled does not depend on where the clone is. Building, linting, the tools and the
# end-to-end tests all use these settings, so that Go compiles each package once for all of them.
STATIC   := CGO_ENABLED=0 GOFLAGS='$(sort $(shell $(GO) env GOFLAGS) -trimpath)'
BUILD    := $(STATIC) $(GO) build -ldflags '-s -X main.version=$(VERSION)'
PROGRAMS := ./cmd/kmend ./plugins/...

# Developer tools are pinned here, not in go.mod, so that plugin authors do not inherit them.
tool.golangci-lint      := github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.15.0
tool.python             := mypy==2.5.0 ruff==0.17.8 types-grpcio==1.85.0.20261028
tool.buf                := github.com/bufbuild/buf/cmd/buf@v1.75.0
tool.protoc-gen-go      := google.golang.org/protobuf/cmd/protoc-gen-go@v1.36.12
tool.protoc-gen-go-grpc := google.golang.org/grpc/cmd/protoc-gen-go-grpc@v1.6.2

.PHONY: build demo test test-unit test-race test-python test-e2e property chaos stress-live bench bench-growth bench-fit lint lint-python generate generate-protocol generate-scaffold generate-reference fuzz clean help

build: ## Put kmend and its plugins in bin/
	$(BUILD) -o bin/ $(PROGRAMS)

demo: build ## Mend a topic and a log dir, showing before and after; needs only Go
	@$(STATIC) $(GO) run ./examples/demo -kmend bin/kmend

include packaging/packaging.mk

test: test-race test-python test-e2e ## Run every test

# Many of these tests wait for a disk or a mock broker, so two cores can run four packages at once.
UNIT = -p 4 $(filter-out %/e2e,$(shell $(GO) list ./...))

test-unit: ## Run the tests that need no real broker; this is the loop for editing
	@$(STATIC) $(GO) test $(UNIT)

# The race detector is built on cgo, though kmend is not. internal/packed and its tests start no
# goroutine, so the detector can find nothing there, and it makes their compressing over ten times slower.
test-race: ## Run the tests of test-unit with the race detector
	@CGO_ENABLED=1 $(GO) test -race -timeout 25m $(filter-out %/internal/packed,$(UNIT))
	$(STATIC) $(GO) test ./internal/packed

test-python: ## Run the Python SDK's tests
	cd sdk/python && python3 -B -m unittest

# Given no package, go test shows the output of a passing run, and so the notice of what was skipped.
# Most of these tests wait for a broker for part of their time, so two cores can run four at once.
test-e2e: ## Run the tests against Apache Kafka; RUN=PATTERN picks some
	cd e2e && $(STATIC) $(GO) test -timeout 1h -parallel 4 $(if $(RUN),-v -run '$(RUN)')

property: ## Plant values and judge what rewrite leaves; SEED=N, FIRST=N and CASES=N pick the cases
	cd e2e && PROPERTY_SEED=$(or $(SEED),1) PROPERTY_FIRST=$(or $(FIRST),0) PROPERTY_CASES=$(or $(CASES),20000) $(STATIC) $(GO) test -timeout 0 -v -run PropertyExit0

chaos: ## Stream a million records through kills, pauses and restarts; SEED=N picks the schedule
	cd e2e && CHAOS_RECORDS=1000000 CHAOS_ROUNDS=5 CHAOS_COPIES=3 CHAOS_SEED=$(or $(SEED),1) $(STATIC) $(GO) test -timeout 1h -v -run 'Chaos|KafkaSplits|ReplaceOnThreeBrokers'

stress-live: ## Edit 50,000 batches under looping consumers, with each probe and with no guard
	cd e2e && STRESS_EDITS=50000 $(STATIC) $(GO) test -timeout 2h -v -run LiveStress

bench: ## Measure kmend beside its peers; RUN=PATTERN picks those whose names start so, such as Disk
	cd e2e/bench && $(STATIC) $(GO) test -timeout 2h -run '^$$' -bench '^Benchmark($(or $(RUN),Disk|Served|Stream))' -benchtime 1x

bench-growth: ## Measure time and memory at ten times the size
	$(MAKE) bench RUN=Growth

bench-fit: ## Measure how many edited batches keep their length; ROUNDS=N adds batches
	cd e2e && $(STATIC) $(GO) test -timeout 2h -run '^$$' -bench '^BenchmarkFit$$' -benchtime $(or $(ROUNDS),1)x

lint: tool-golangci-lint lint-python ## Check format, vet, the macOS build, the import rules and the Python
	@files=$$("$$($(GO) env GOROOT)/bin/gofmt" -l .) && test -z "$$files" || { echo "not formatted: $$files"; exit 1; }
	$(STATIC) $(GO) vet ./...
	$(STATIC) GOOS=darwin GOARCH=arm64 $(GO) build ./...
	$(STATIC) "$(TOOLS)/golangci-lint" run --allow-serial-runners
	cd packaging && $(STATIC) "$(TOOLS)/golangci-lint" run --allow-serial-runners

# The scaffold's Python is checked as users get it.
lint-python: tool-python
	tmp=$$(mktemp -d) && trap 'rm -rf "$$tmp"' EXIT && cp -R sdk/python/. "$$tmp" && \
		for name in plugin.py test_plugin.py; do cp "sdk/scaffold/python/$$name.txt" "$$tmp/$$name"; done && \
		cp examples/kmend-plugin-hash-address/python/plugin.py "$$tmp/example.py" && cp e2e/testdata/python/*.py "$$tmp" && cd "$$tmp" && \
		"$(VENV)/ruff" check && "$(VENV)/ruff" format --check && "$(VENV)/mypy" kmend plugin.py example.py
	cd sdk/python && readers=../../e2e/internal/readers/readers.py && \
		"$(VENV)/ruff" check --no-cache --config pyproject.toml $$readers && "$(VENV)/ruff" format --no-cache --check --config pyproject.toml $$readers && \
		"$(VENV)/mypy" --cache-dir /dev/null --ignore-missing-imports $$readers

generate: generate-protocol generate-scaffold generate-reference ## Regenerate the files that are made from others

generate-protocol: tool-buf tool-protoc-gen-go tool-protoc-gen-go-grpc
	cd sdk/wire && PATH="$(TOOLS):$$PATH" buf generate

# A new plugin's project requires what the SDK does, at this module's versions.
generate-scaffold:
	tmp=$$(mktemp -d) && cp -R --parents go.mod go.sum sdk internal/bytescan "$$tmp" && find "$$tmp" -name '*_test.go' -delete && (cd "$$tmp" && $(GO) mod tidy) && \
		cp "$$tmp/go.mod" sdk/scaffold/go/kmend/go.mod.txt && cp "$$tmp/go.sum" sdk/scaffold/go/go.sum.txt && rm -rf "$$tmp"

generate-reference:
	cd e2e && KMEND_UPDATE=1 $(STATIC) $(GO) test -run '^(TestReferenceIsCurrent|TestAPIOnlyGrows)$$'

fuzz: ## Run every fuzz target for FUZZTIME
	@grep -r --include='*_test.go' -o '^func Fuzz[[:alnum:]_]*' . | sort | while IFS=': ' read -r file _ name; do \
		echo "$$name in $$(dirname "$$file")"; \
		$(GO) test "$$(dirname "$$file")" -run '^$$' -fuzz "^$$name\$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 1s </dev/null || exit 1; \
	done

clean: ## Remove bin/ and dist/
	rm -rf bin dist $(STAGE)

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / { printf "%-12s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

tool-python:
	@test "$$(cat "$(VENV)/pinned" 2>/dev/null)" = '$(tool.python)' || \
		{ python3 -m venv "$(TOOLS)/venv" && "$(VENV)/pip" install -q $(tool.python) && echo '$(tool.python)' > "$(VENV)/pinned"; }

# Installs a tool into .tools/, unless the pinned version is already there.
tool-%:
	@$(GO) version -m "$(TOOLS)/$*" 2>/dev/null | awk '$$1 == "path" { p = $$2 } $$1 == "mod" { print p "@" $$3 }' | grep -qxF '$(tool.$*)' || \
		{ echo "installing $(tool.$*)"; $(STATIC) GOBIN="$(TOOLS)" $(GO) install $(tool.$*); }
