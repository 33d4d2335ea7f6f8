version: "2"
run:
  build-tags: [e2e]
linters:
  default: standard
  enable:
    - bodyclose
    - depguard
    - errorlint
    - gocritic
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
        functions:
          files: ["**/functions/**", "**/internal/resource/**", "!$test"]
          deny:
            - pkg: github.com/stackhand/stackhand/internal/sandbox
              desc: the sandbox is never linked into a function
            - pkg: github.com/stackhand/stackhand/internal/catalog
              desc: it would link every type into the function
        provider:
          files: ["**/internal/provider/**", "!$test"]
          deny:
            - pkg: github.com/stackhand/stackhand/internal/resource
              desc: the protocol knows no resource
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
