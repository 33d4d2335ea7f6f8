version: "2"
run:
  build-tags: [e2e]
linters:
  default: standard
  enable:
    - bodyclose
    - depguard
    - errorlint
    - funlen
    - gocognit
    - gocritic
    - lll
    - nestif
    - nilerr
    - noctx
    - revive
    - unconvert
    - unparam
    - usestdlibvars
    - wastedassign
  settings:
    depguard:
      rules:
        base:
          files: ["**/internal/base/**", "!$test"]
          list-mode: lax
          deny: &internal
            - pkg: github.com/stackhand/stackhand/internal/
              desc: imports point one way; see docs/architecture.md
          allow:
            - github.com/stackhand/stackhand/internal/base/
        core-and-provider:
          files: ["**/internal/ownership/**", "**/internal/plan/**", "**/internal/props/**", "**/internal/record/**", "**/internal/provider/**", "!$test"]
          list-mode: lax
          deny: *internal
          allow:
            - github.com/stackhand/stackhand/internal/base/
            - github.com/stackhand/stackhand/internal/ownership
            - github.com/stackhand/stackhand/internal/plan
            - github.com/stackhand/stackhand/internal/props
            - github.com/stackhand/stackhand/internal/record
            - github.com/stackhand/stackhand/internal/cfn/liveness
        libraries:
          files: ["**/internal/cfn/**", "**/internal/eks/**", "**/internal/iam/**", "**/internal/source/**", "!$test"]
          list-mode: lax
          deny: *internal
          allow:
            - github.com/stackhand/stackhand/internal/base/
            - github.com/stackhand/stackhand/internal/ownership
            - github.com/stackhand/stackhand/internal/plan
            - github.com/stackhand/stackhand/internal/props
            - github.com/stackhand/stackhand/internal/record
            - github.com/stackhand/stackhand/internal/cfn/
            - github.com/stackhand/stackhand/internal/eks/
            - github.com/stackhand/stackhand/internal/iam/
            - github.com/stackhand/stackhand/internal/source
        resources:
          files: ["**/internal/resource/**", "!$test"]
          list-mode: lax
          deny: *internal
          allow:
            - github.com/stackhand/stackhand/internal/base/
            - github.com/stackhand/stackhand/internal/ownership
            - github.com/stackhand/stackhand/internal/plan
            - github.com/stackhand/stackhand/internal/props
            - github.com/stackhand/stackhand/internal/record
            - github.com/stackhand/stackhand/internal/cfn/
            - github.com/stackhand/stackhand/internal/eks/
            - github.com/stackhand/stackhand/internal/iam/
            - github.com/stackhand/stackhand/internal/source
            - github.com/stackhand/stackhand/internal/provider
            - github.com/stackhand/stackhand/internal/resource/
        functions:
          files: ["**/functions/**", "!$test"]
          deny:
            - {pkg: github.com/stackhand/stackhand/internal/sim/, desc: never linked into a function}
            - {pkg: github.com/stackhand/stackhand/internal/live, desc: never linked into a function}
            - {pkg: github.com/stackhand/stackhand/internal/resource/catalog, desc: never linked into a function}
            - {pkg: github.com/stackhand/stackhand/internal/testkit/, desc: never linked into a function}
        commands:
          files: ["**/cmd/stackhand/**", "**/internal/sim/**", "**/internal/live/**", "!$test"]
          deny:
            - {pkg: github.com/stackhand/stackhand/internal/testkit/, desc: only for tests}
    funlen: {lines: 60, statements: 40}
    gocognit: {min-complexity: 20}
    lll: {line-length: 120, tab-width: 1}
    nestif: {min-complexity: 4}
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/stackhand/stackhand]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
