version: "2"

run:
  tests: true
  build-tags: [corpus, endpoint]

linters:
  default: standard
  enable: [depguard]
  settings:
    # Imports point down the map in CONTRIBUTING.md. Each rule names the layer that the folders below it may not use.
    depguard:
      rules:
        test-kits:
          files: ["!$test", "!**/internal/testkit/**", "!**/bench/**", "!**/awscheck/**"]
          deny:
            - {pkg: github.com/deltasync/deltasync/internal/testkit, desc: only tests and benchmarks use the test kits}
        front-ends:
          files:
            - "!$test"
            - "!**/cmd/**"
            - "!**/bench/**"
            - "!**/awscheck/**"
            - "!**/internal/testkit/**"
            - "!**/internal/cli/**"
            - "!**/internal/worker/**"
          deny:
            - {pkg: github.com/deltasync/deltasync/internal/cli/, desc: only the command line has a terminal}
            - {pkg: github.com/deltasync/deltasync/internal/worker, desc: only commands have events and a queue}
        lambda-stays-small:
          files: ["!$test", "**/cmd/lambda/**", "**/internal/worker/*.go", "**/internal/worker/metrics/*.go"]
          deny:
            - {pkg: github.com/prometheus, desc: only serve links Prometheus's client}
            - {pkg: github.com/deltasync/deltasync/internal/worker/metrics/prom, desc: only serve links Prometheus's client}
            - {pkg: github.com/deltasync/deltasync/internal/worker/serve, desc: only serve links Prometheus's client}
        one-table:
          files:
            - "!$test"
            - "!**/cmd/**"
            - "!**/bench/**"
            - "!**/awscheck/**"
            - "!**/internal/testkit/**"
            - "!**/internal/cli/**"
            - "!**/internal/worker/**"
            - "!**/internal/lake/**"
          deny:
            - {pkg: github.com/deltasync/deltasync/internal/lake, desc: only commands work on many tables}
        parts:
          files:
            - "!$test"
            - "!**/cmd/**"
            - "!**/bench/**"
            - "!**/awscheck/**"
            - "!**/internal/testkit/**"
            - "!**/internal/cli/**"
            - "!**/internal/worker/**"
            - "!**/internal/lake/**"
            - "!**/maintain/**"
          deny:
            - {pkg: github.com/deltasync/deltasync/sync$, desc: the parts of a sync do not call it}
        sync-is-read-only:
          files:
            - "!$test"
            - "**/sync/**"
            - "**/internal/table/**"
            - "**/internal/delta/**"
            - "**/catalog/**"
            - "**/manifest/**"
            - "**/ddl/**"
            - "**/deltalog/**"
            - "**/storage/**"
            - "**/internal/parquet/**"
            - "**/internal/aws/**"
          deny:
            - {pkg: github.com/deltasync/deltasync/internal/upkeep, desc: a sync never changes a Delta table}
            - {pkg: github.com/deltasync/deltasync/maintain, desc: a sync never changes a Delta table}
        formats:
          files: ["!$test", "**/internal/table/**", "!**/internal/table/publish/iceberg/**"]
          deny:
            - {pkg: github.com/deltasync/deltasync/internal/table/publish/, desc: only sync/formats.go knows the formats}
        building-blocks:
          files:
            - "!$test"
            - "**/internal/delta/**"
            - "**/catalog/**"
            - "**/manifest/**"
            - "**/ddl/**"
            - "**/deltalog/**"
            - "**/storage/**"
            - "**/internal/parquet/**"
            - "**/internal/aws/**"
          deny:
            - {pkg: github.com/deltasync/deltasync/internal/table, desc: a building block knows nothing of a sync}
        plumbing:
          files: ["!$test", "**/storage/**", "**/internal/parquet/**", "**/internal/aws/**"]
          deny:
            - {pkg: github.com/deltasync/deltasync/catalog, desc: the lowest layer knows no table}
            - {pkg: github.com/deltasync/deltasync/manifest, desc: the lowest layer knows no table}
            - {pkg: github.com/deltasync/deltasync/ddl, desc: the lowest layer knows no table}
            - {pkg: github.com/deltasync/deltasync/deltalog, desc: the lowest layer knows no table}

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
