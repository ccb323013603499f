version: "2"

run:
  timeout: 15m

linters:
  default: standard # errcheck, govet, ineffassign, staticcheck, unused
  enable:
    - asciicheck
    - bidichk
    - copyloopvar
    - depguard
    - durationcheck
    - errname
    - errorlint
    - forbidigo
    - gocheckcompilerdirectives
    - gocognit
    - gocritic
    - intrange
    - makezero
    - mirror
    - modernize
    - nilerr
    - nolintlint
    - nosprintfhostport
    - reassign
    - revive
    - unconvert
    - unparam
    - usestdlibvars
    - usetesting
    - wastedassign
  settings:
    depguard:
      rules:
        # Imports run one way: cmd → tuner → search, and tuner → kernels → profiles.
        profiles:
          files: ["${base-path}/profiles/**", "!$test"]
          deny:
            - pkg: github.com/autotune/autotune/kernels
            - pkg: github.com/autotune/autotune/search
            - pkg: github.com/autotune/autotune/tuner
        search:
          files: ["${base-path}/search/**", "!$test"]
          deny:
            - pkg: github.com/autotune/autotune/kernels
            - pkg: github.com/autotune/autotune/profiles
            - pkg: github.com/autotune/autotune/tuner
    errcheck:
      # A failed print has nowhere to be reported, and closing a file that was only read loses nothing.
      exclude-functions:
        - fmt.Fprint
        - fmt.Fprintf
        - fmt.Fprintln
        - (*os.File).Close
        - (io/fs.File).Close
        - (*github.com/autotune/autotune/kernels/gguf.File).Close
    forbidigo:
      forbid:
        - pattern: ^(fmt\.Print(|f|ln)|print|println)$
        - pattern: ^unix\.CPUSet$
          msg: it ends at 1,024 CPUs; use unix.NewCPUSet
    gocognit:
      min-complexity: 30
    gocritic:
      disabled-checks:
        - dupSubExpr # x != x finds NaNs in generic code; staticcheck reports the other cases
    govet:
      enable:
        - nilness
        - sortslice
        - unusedwrite
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    generated: strict
    rules:
      # Libraries never print; commands and examples do.
      - linters: [forbidigo]
        text: "[Pp]rint"
        path: (^cmd/|^bench/|^internal/gen/|main\.go$|_test\.go$)
      # Converting a product to its own type stops Go from fusing it with a sum.
      - linters: [unconvert]
        path: (^internal/micro/portable.*|^kernels/reference_test)\.go$

formatters:
  enable:
    - gofmt

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
