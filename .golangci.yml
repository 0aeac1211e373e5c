version: "2"
run:
  timeout: 20m
  build-tags: [node, browser]
issues:
  max-same-issues: 0
linters:
  default: standard
  # `make lint` runs go vet itself.
  disable: [govet]
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - exhaustive
    - gocritic
    - gocyclo
    - intrange
    - misspell
    - nilerr
    - revive
    - unconvert
    - usetesting
  settings:
    # Imports go down the layers of docs/architecture.md only. Each rule names what its layer may not import.
    depguard:
      rules:
        test-support:
          files: ["$all", "!$test", "!**/internal/testing/**", "!**/test/**"]
          deny:
            - {pkg: github.com/devir-dev/devir/internal/testing, desc: for tests only}
            - {pkg: github.com/devir-dev/devir/internal/tools, desc: for tests only}
        below-cli:
          files: ["**/internal/**", "**/services/**", "**/client/**", "**/schemas/**", "!**/internal/cli/**", "!**/internal/testing/**", "!$test"]
          deny:
            - {pkg: github.com/devir-dev/devir/internal/cli, desc: higher layer}
        below-app:
          files: ["**/services/**", "**/internal/server/**", "!**/internal/server/app/**", "!$test"]
          deny:
            - {pkg: github.com/devir-dev/devir/internal/server/app, desc: higher layer}
        server:
          files: ["**/internal/server/**", "!**/internal/server/app/**", "!$test"]
          deny:
            - {pkg: github.com/devir-dev/devir/services, desc: higher layer}
        below-server:
          files: ["**/internal/render/**", "**/internal/storage/**", "**/internal/core/**", "**/internal/policy/**", "**/internal/org/**", "**/client/**", "**/internal/protocol/**", "**/schemas/**", "!$test"]
          deny:
            - {pkg: github.com/devir-dev/devir/services, desc: higher layer}
            - {pkg: github.com/devir-dev/devir/internal/server, desc: higher layer}
        below-render:
          files: ["**/internal/storage/**", "**/internal/core/**", "**/internal/policy/**", "**/internal/org/**", "**/client/**", "**/internal/protocol/**", "**/schemas/**", "!$test"]
          deny:
            - {pkg: github.com/devir-dev/devir/internal/render, desc: higher layer}
        below-storage:
          files: ["**/internal/core/**", "**/internal/policy/**", "**/internal/org/**", "**/client/**", "**/internal/protocol/**", "**/schemas/**", "!$test"]
          deny:
            - {pkg: github.com/devir-dev/devir/internal/storage, desc: higher layer}
        below-core:
          files: ["**/internal/policy/**", "**/internal/org/**", "**/client/**", "**/internal/protocol/**", "**/schemas/**", "!**/client/replay/**", "!$test"]
          deny:
            - {pkg: github.com/devir-dev/devir/internal/core, desc: higher layer}
        replay:
          files: ["**/client/replay/**", "!$test"]
          deny:
            - {pkg: github.com/devir-dev/devir/internal/policy, desc: a replay evaluates no policy}
        below-policy:
          files: ["**/client/**", "!**/client/replay/**", "**/internal/protocol/**", "**/schemas/**", "!$test"]
          deny:
            - {pkg: github.com/devir-dev/devir/internal/policy, desc: higher layer}
            - {pkg: github.com/devir-dev/devir/internal/org, desc: higher layer}
        below-client:
          files: ["**/internal/protocol/**", "**/schemas/**", "!$test"]
          deny:
            - {pkg: github.com/devir-dev/devir/client, desc: higher layer}
        projection:
          files: ["$all", "!$test", "!**/internal/core/access/**", "!**/client/replay/**"]
          deny:
            - {pkg: github.com/devir-dev/devir/internal/core/projection, desc: it does no authorisation; use package access}
        schemas:
          files: ["**/schemas/**", "**/internal/{clock,connctx,loopback,recovery,retry,truncate,version}/**", "!$test"]
          deny:
            - {pkg: github.com/devir-dev/devir/internal, desc: higher layer}
            - {pkg: github.com/devir-dev/devir/client, desc: higher layer}
            - {pkg: github.com/devir-dev/devir/services, desc: higher layer}
        four-services:
          files: ["**/services/policychecker/**", "**/services/capacitytracker/**", "**/services/approvalrouter/**", "**/services/auditwriter/**", "!$test"]
          deny:
            - {pkg: github.com/devir-dev/devir/services, desc: services meet only through events}
        gateway-and-adapters:
          files: ["**/services/gateway/**", "**/services/notifier/**", "**/services/connector/**", "!$test"]
          deny:
            - {pkg: github.com/devir-dev/devir/services/policychecker, desc: services meet only through events}
            - {pkg: github.com/devir-dev/devir/services/capacitytracker, desc: services meet only through events}
            - {pkg: github.com/devir-dev/devir/services/approvalrouter, desc: services meet only through events}
            - {pkg: github.com/devir-dev/devir/services/auditwriter, desc: services meet only through events}
        gateway-core:
          files: ["**/services/gateway/*.go", "**/services/gateway/admission/**", "!$test"]
          deny:
            - {pkg: github.com/nats-io, desc: the gateway has no transport}
            - {pkg: net/http, desc: the gateway has no transport}
            - {pkg: github.com/devir-dev/devir/internal/server/natsserver, desc: the gateway has no transport}
        core:
          files: ["**/internal/core/**", "!$test"]
          deny:
            - {pkg: github.com/nats-io, desc: the core does no I/O}
            - {pkg: go.etcd.io/bbolt, desc: the core does no I/O}
            - {pkg: net/http, desc: the core does no I/O}
            - {pkg: os, desc: the core does no I/O}
            - {pkg: unsafe, desc: the core does no I/O}
    # A switch on one of these lists every value, so that a new kind of ask cannot fall into a default.
    exhaustive:
      check: [switch, mapliteral]
      only-types: ['schemas\.(ApprovalCause|AskKind|Decision)$', 'approval\.(GrantEffect|Store|Routing)$']
    errcheck:
      exclude-functions:
        - fmt.Fprint
        - fmt.Fprintf
        - fmt.Fprintln
    misspell:
      # A Turkish keyword, and a misspelt skill in a test.
      ignore-rules: [adres, wrok]
    gocyclo:
      min-complexity: 30
  exclusions:
    presets: [comments, std-error-handling]
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/devir-dev/devir]
