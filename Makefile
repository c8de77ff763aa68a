VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
BINDIR ?= $(or $(shell go env GOBIN),$(shell go env GOPATH)/bin)
DIST ?= dist
PLATFORMS ?= linux_amd64 linux_arm64 darwin_amd64 darwin_arm64 windows_amd64

BUILD = CGO_ENABLED=0 go build -trimpath -ldflags "-s -w -X main.version=$(VERSION)"
BUILD_LAMBDA = GOOS=linux GOARCH=arm64 $(BUILD) -tags lambda.norpc
SHA256 = $(if $(shell command -v sha256sum),sha256sum,shasum -a 256)

.PHONY: test lint e2e localstack-test aws-test bench fixtures stored-types install dist build-SyncFunction build-UpkeepFunction

# Needs only Go.
test:
	go test ./...

lint:
	@unformatted=$$(gofmt -l .) && test -z "$$unformatted" || { echo "gofmt would change:" $$unformatted; exit 1; }
	go vet -tags corpus,endpoint ./...
	tools=$$(.ci/tools golangci-lint) && "$$tools/golangci-lint/bin/golangci-lint" run
	tools=$$(.ci/tools python spark) && PATH="$$tools/python/bin:$$PATH" && ruff check && ruff format --check && mypy

# Real writers and query engines. ARGS goes to pytest: make e2e ARGS="-k lambda"
e2e:
	tools=$$(.ci/tools python) && cd e2e && "$$tools/python/bin/python" -m pytest $(ARGS)

# The S3, SQS and Glue tests, against whatever AWS_ENDPOINT_URL names. GLUE=no leaves Glue out.
localstack-test:
	AWS_ENDPOINT_URL=$${AWS_ENDPOINT_URL:-http://127.0.0.1:4566} AWS_REGION=us-east-1 \
	AWS_ACCESS_KEY_ID=test AWS_SECRET_ACCESS_KEY=test AWS_EC2_METADATA_DISABLED=true \
	go test -count=1 -tags endpoint -run Endpoint $(if $(filter no,$(GLUE)),-skip Glue) $(ARGS) ./storage ./catalog ./internal/worker

# Uses your own AWS account: make aws-test BUCKET=my-bucket DATABASE=my_database. ARGS=--help lists the flags.
aws-test:
	@go run ./awscheck --bucket "$$BUCKET" --database "$$DATABASE" $(ARGS)

bench:
	bench/run $(ARGS)

fixtures:
	tools=$$(.ci/tools python spark) && PYTHONPATH=e2e "$$tools/python/bin/python" testdata/write.py $(TABLES)

# Writes every stored type and kind of file, and records how both Trinos read each.
stored-types:
	tools=$$(.ci/tools python spark) && cd e2e && \
	for step in write read kinds tables; do "$$tools/python/bin/python" -m stored_types $$step || exit; done

install:
	$(BUILD) -o "$(BINDIR)/deltasync$(shell go env GOEXE)" ./cmd/cli

dist:
	mkdir -p "$(DIST)"
	rm -rf "$(DIST)"/deltasync_*
	$(MAKE) $(addprefix archive-,$(PLATFORMS) lambda terraform) VERSION=$(VERSION)
	cd "$(DIST)" && $(SHA256) deltasync_* >SHA256SUMS

archive-%: NAME = deltasync_$(VERSION)_$*
archive-%: TARGET = GOOS=$(word 1,$(subst _, ,$*)) GOARCH=$(word 2,$(subst _, ,$*))
archive-%:
	$(TARGET) $(BUILD) -o "$(DIST)/$(NAME)/deltasync$(if $(findstring windows,$*),.exe)" ./cmd/cli
	cp $(wildcard README.md LICENSE*) "$(DIST)/$(NAME)"
	cd "$(DIST)" && $(if $(findstring windows,$*),zip -qr $(NAME).zip,tar -czf $(NAME).tar.gz) $(NAME) && rm -r $(NAME)

archive-lambda:
	$(BUILD_LAMBDA) -o "$(DIST)/bootstrap" ./cmd/lambda
	cd "$(DIST)" && zip -qm deltasync_$(VERSION)_lambda_arm64.zip bootstrap

# The module comes with the template and the zip of its own release. It has no top folder, so that a source
# can be ARCHIVE//terraform in every release.
archive-terraform: NAME = deltasync_$(VERSION)_terraform.zip
archive-terraform: archive-lambda
	zip -q --filesync "$(DIST)/$(NAME)" template.yaml terraform/*.tf terraform/example/*.tf terraform/tests/*.hcl
	cd "$(DIST)" && cp deltasync_$(VERSION)_lambda_arm64.zip lambda_arm64.zip && zip -qm $(NAME) lambda_arm64.zip

# sam build calls these, for the functions of those names in template.yaml.
build-SyncFunction build-UpkeepFunction:
	$(BUILD_LAMBDA) -o "$(ARTIFACTS_DIR)/bootstrap" ./cmd/lambda
