ARCH      ?= arm64
FUNCTIONS := $(notdir $(wildcard functions/*))
TEMPLATES  = template.yaml $(wildcard templates/*.yaml templates/*/*.yaml)

# Tools that scripts/tools.sh has installed or wrapped.
export PATH := $(CURDIR)/.tools/bin:$(PATH)

.PHONY: help demo test soak fuzz build lint e2e bench clean

help: ## List the targets
	@awk -F':.*## ' '/^[a-z0-9]+:.*## / { printf "  make %-9s %s\n", $$1, $$2 }' Makefile

demo: ## Rehearse the examples in the sandbox (needs only Go)
	@go run ./cmd/stackhand demo

# The race detector slows the SDK fivefold, so under it the fault sweeps take a
# sample and the races one seed. The second command runs them whole.
test: ## Run the tests (needs only Go)
	GOGC=400 go test -race -short ./...
	GOGC=400 go test -run 'Sweep|Race' ./internal/resource/...

soak: ## Run the races with SEEDS seeds each (default 200)
	GOGC=400 SEEDS=$(or $(SEEDS),200) go test -count=1 -timeout 60m -run 'Race' ./internal/resource/...

fuzz: ## Run each fuzzer for FUZZTIME (default 30s)
	@grep -rHo --include='*_test.go' '^func Fuzz[A-Za-z]*' . | sed 's/:func / /' | while read -r file name; do \
		go test -run '^$$' -fuzz "^$$name$$" -fuzztime $(or $(FUZZTIME),30s) "$$(dirname "$$file")" || exit; \
	done

build: ## Build build/<function>/bootstrap, for arm64 or ARCH=amd64
	@for function in $(FUNCTIONS); do \
		echo "build/$$function/bootstrap ($(ARCH))"; \
		CGO_ENABLED=0 GOOS=linux GOARCH=$(ARCH) go build -trimpath -buildvcs=false -tags lambda.norpc \
			-ldflags '-s -w -buildid=' -o $(or $(OUT),build)/$$function/bootstrap ./functions/$$function || exit; \
	done

lint: ## Run golangci-lint, go vet and cfn-lint, and check generated files
	@scripts/tools.sh golangci-lint cfn-lint
	go vet -tags e2e ./...
	golangci-lint run
	go mod tidy -diff
	cd oracle && go vet ./... && golangci-lint run --config ../.golangci.yml
	cfn-lint $(TEMPLATES)

e2e: ## Run the built functions under the Lambda emulator, against moto and kube-apiserver
	@scripts/tools.sh aws-lambda-rie moto_server kube-apiserver etcd
	go test -count=1 -timeout 20m -tags e2e ./e2e/...
	go test -count=1 -timeout 20m -tags e2e -p 1 -run OnACluster ./internal/resource/...
	go -C oracle test ./...

bench: ## Measure the figures in docs/performance.md
	@scripts/tools.sh aws-lambda-rie python-boto3
	go test -count=1 -timeout 30m -tags e2e -run '^$$' -bench . -benchtime 1x ./bench

clean: ## Remove what was built
	rm -rf build dist .aws-sam
