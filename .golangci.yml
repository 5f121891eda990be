version: "2"

linters:
  default: standard
  enable:
    - bodyclose
    - containedctx
    - copyloopvar
    - depguard
    - errorlint
    - exhaustive
    - forcetypeassert
    - gocritic
    - gosec
    - gosmopolitan
    - intrange
    - misspell
    - modernize
    - nilerr
    - nilnil
    - nolintlint
    - revive
    - sqlclosecheck
    - unconvert
    - unparam
    - usetesting
  settings:
    exhaustive:
      default-signifies-exhaustive: true
    nolintlint:
      require-explanation: true
      require-specific: true
    gosec:
      excludes:
        - G304 # Opening files that the user names is the product's job.
    # Imports point down:
    # cli > wrapper > daemon, web, restore > mirror > capture > audit > snapshot > backend, diff > secret > formats
    depguard:
      rules:
        formats:
          files: ["**/internal/tfstate/**", "**/internal/tfplan/**", "**/internal/tfconfig/**"]
          list-mode: lax
          deny:
            - { pkg: github.com/tfblackbox/tfblackbox, desc: formats know only each other }
          allow:
            - github.com/tfblackbox/tfblackbox/internal/tf
        secret:
          files: ["**/internal/secret/**", "!$test"]
          list-mode: lax
          deny:
            - { pkg: github.com/tfblackbox/tfblackbox, desc: secret knows only the formats }
          allow:
            - github.com/tfblackbox/tfblackbox/internal/tf
        backend-and-diff:
          files: ["**/internal/backend/**", "**/internal/diff/**", "!$test"]
          list-mode: lax
          deny:
            - { pkg: github.com/tfblackbox/tfblackbox, desc: backends and diffs know nothing of the archive }
          allow:
            - github.com/tfblackbox/tfblackbox/internal/tf
            - github.com/tfblackbox/tfblackbox/internal/secret
            - github.com/tfblackbox/tfblackbox/internal/backend
        snapshot:
          files: ["**/snapshot/**", "!$test"]
          list-mode: lax
          deny:
            - { pkg: github.com/tfblackbox/tfblackbox, desc: the archive knows nothing of who fills or reads it }
          allow:
            - github.com/tfblackbox/tfblackbox/internal/tf
            - github.com/tfblackbox/tfblackbox/internal/backend$
            - github.com/tfblackbox/tfblackbox/internal/suggest
            - github.com/tfblackbox/tfblackbox/internal/times
            - github.com/tfblackbox/tfblackbox/migrations
        below-capture:
          files: ["**/audit/**", "**/internal/timeline/**", "**/internal/config/**", "**/internal/workdir/**", "!$test"]
          deny:
            - { pkg: github.com/tfblackbox/tfblackbox/internal/capture, desc: imports point down }
        below-daemon:
          files: ["$all", "!**/cli/**", "!**/internal/wrapper/**", "!$test"]
          deny:
            - { pkg: github.com/tfblackbox/tfblackbox/daemon, desc: imports point down }
            - { pkg: github.com/tfblackbox/tfblackbox/internal/wrapper, desc: imports point down }
        below-services:
          files: ["$all", "!**/cli/**", "!$test"]
          deny:
            - { pkg: github.com/tfblackbox/tfblackbox/internal/restore, desc: imports point down }
            - { pkg: github.com/tfblackbox/tfblackbox/internal/web, desc: imports point down }
            - { pkg: github.com/tfblackbox/tfblackbox/internal/terminal, desc: only the command line prints }
        below-cli:
          files: ["$all", "!**/cmd/**", "!**/packaging/**", "!$test"]
          deny:
            - { pkg: github.com/tfblackbox/tfblackbox/cli, desc: imports point down }
        sql:
          files: ["$all", "!**/snapshot/**", "!$test"]
          deny:
            - { pkg: database/sql, desc: all SQL is in snapshot }
  exclusions:
    presets:
      - std-error-handling

formatters:
  enable:
    - gofumpt
    - goimports
  settings:
    goimports:
      local-prefixes:
        - github.com/tfblackbox/tfblackbox

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
