# `goreleaser release --snapshot --clean` builds everything into dist/.
version: 2
project_name: tfblackbox

before:
  hooks:
    - rm -rf build
    - go run ./packaging/manual build

builds:
  - main: ./cmd/tfblackbox
    targets: [linux_amd64, linux_arm64]
    env:
      - CGO_ENABLED=1 # for SQLite
      - CC={{ if eq .Arch "arm64" }}aarch64{{ else }}x86_64{{ end }}-linux-gnu-gcc
    # With these, nothing is left that loads a shared library.
    tags: [netgo, osusergo, sqlite_omit_load_extension]
    flags: [-trimpath]
    ldflags:
      - -s -w -linkmode=external -extldflags=-static
      - -X github.com/tfblackbox/tfblackbox/cli.version={{ .Version }}

snapshot:
  version_template: "{{ incpatch .Version }}-snapshot"

archives:
  - wrap_in_directory: true
    files:
      - README.md
      - CHANGELOG.md
      - docs/*.md
      - systemd
      - packaging/postinstall.sh
      - { src: build/man1/*, dst: man1 }
      - { src: build/completions/*, dst: completions }

nfpms:
  - formats: [deb, rpm]
    file_name_template: "{{ .ConventionalFileName }}"
    maintainer: '{{ envOrDefault "PACKAGER" "tfblackbox" }}'
    section: admin
    description: |-
      Flight recorder for Terraform and OpenTofu state
      It keeps every version of every state, says what went wrong and who did it,
      and puts the right version back.
    scripts:
      postinstall: packaging/postinstall.sh
      preremove: packaging/preremove.sh
    overrides:
      deb: { dependencies: [passwd], recommends: [ca-certificates] }
      rpm: { dependencies: [shadow-utils], recommends: [ca-certificates] }
    contents:
      # Private, so that jobs on the machine neither read it nor are configured by it.
      - { dst: /etc/tfblackbox, type: dir, file_info: { mode: 0700 } }
      - { src: systemd/tfblackbox.hcl, dst: /etc/tfblackbox/tfblackbox.hcl, type: config|noreplace, file_info: { mode: 0600 } }
      - { src: systemd/tfblackbox.service, dst: /usr/lib/systemd/system/ }
      - { src: systemd/tfblackbox-verify.*, dst: /usr/lib/systemd/system/ }
      - { src: systemd/user/tfblackbox.service, dst: /usr/lib/systemd/user/ }
      - { src: build/man1/*, dst: /usr/share/man/man1/ }
      - { src: build/completions/tfblackbox.bash, dst: /usr/share/bash-completion/completions/tfblackbox }
      - { src: build/completions/tfblackbox.fish, dst: /usr/share/fish/vendor_completions.d/ }
      - { src: build/completions/_tfblackbox, dst: /usr/share/zsh/vendor-completions/, packager: deb }
      - { src: build/completions/_tfblackbox, dst: /usr/share/zsh/site-functions/, packager: rpm }
      - { dst: /usr/share/doc/tfblackbox, type: dir }
      - { src: docs/*.md, dst: /usr/share/doc/tfblackbox/ }
      - { src: systemd/prometheus-rules.yml, dst: /usr/share/doc/tfblackbox/ }

# Nothing is published from here.
release:
  disable: true
changelog:
  disable: true
