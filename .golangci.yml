version: "2"

run:
  build-tags: [docker]

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - errorlint
    - exhaustive
    - forcetypeassert
    - gocognit
    - gocritic
    - misspell
    - modernize
    - nilnil
    - noctx
    - nolintlint
    - revive
    - rowserrcheck
    - sqlclosecheck
    - unconvert
    - usestdlibvars
    - usetesting
  settings:
    errcheck:
      exclude-functions:
        - fmt.Fprint
        - fmt.Fprintf
        - fmt.Fprintln
    exhaustive:
      default-signifies-exhaustive: true
    gocognit:
      min-complexity: 25
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    rules:
      # Where closing can lose a write, the code checks it.
      - linters: [errcheck]
        text: Close` is not checked
      # A test fails by its assertions, and its set-up may be terse.
      - path: _test\.go
        linters: [bodyclose, errcheck, forcetypeassert, gocognit, noctx]

formatters:
  enable: [gofmt, goimports, golines]
  settings:
    golines:
      max-len: 120
      tab-len: 4
      reformat-tags: false
      chain-split-dots: false
    goimports:
      local-prefixes: [github.com/qilbee-tools/platform]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
