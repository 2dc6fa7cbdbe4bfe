version: "2"

run:
  tests: true

linters:
  default: standard
  enable:
    - copyloopvar
    - depguard
    - errorlint
    - misspell
    - nolintlint
    - revive
    - unconvert

  settings:
    # Which folder may import which. In a lax rule, whatever is not denied is
    # allowed, and a longer allowed prefix wins over a denied one.
    depguard:
      rules:
        sdk-plugins-examples:
          list-mode: lax
          files:
            - "${base-path}/sdk/**"
            - "${base-path}/plugins/**"
            - "${base-path}/examples/**"
          allow: [github.com/kmend/kmend/sdk]
          deny:
            - pkg: github.com/kmend/kmend
              desc: of our packages, the SDK, plugins and examples import only sdk
        host:
          list-mode: lax
          files: ["${base-path}/host/**"]
          allow: [github.com/kmend/kmend/host, github.com/kmend/kmend/sdk]
          deny:
            - pkg: github.com/kmend/kmend
              desc: of our packages, host imports only sdk
        offline:
          list-mode: lax
          files: ["${base-path}/offline/**"]
          allow: [github.com/kmend/kmend/offline, github.com/kmend/kmend/host, github.com/kmend/kmend/sdk]
          deny:
            - pkg: github.com/kmend/kmend
              desc: of our packages, offline imports only host and sdk
        stream:
          list-mode: lax
          files: ["${base-path}/stream/**"]
          allow: [github.com/kmend/kmend/stream, github.com/kmend/kmend/host, github.com/kmend/kmend/sdk]
          deny:
            - pkg: github.com/kmend/kmend
              desc: of our packages, stream imports only host and sdk
        cmd:
          list-mode: lax
          files: ["${base-path}/cmd/**"]
          allow:
            - github.com/kmend/kmend/offline
            - github.com/kmend/kmend/stream
            - github.com/kmend/kmend/host
            - github.com/kmend/kmend/sdk
          deny:
            - pkg: github.com/kmend/kmend
              desc: of our packages, cmd/kmend imports only offline, stream, host and sdk
        sarama:
          list-mode: lax
          files:
            - $all
            - "!$test"
            - "!${base-path}/stream/**"
            - "!${base-path}/e2e/**"
            - "!${base-path}/examples/demo/**"
          deny:
            - pkg: github.com/IBM/sarama
              desc: stream is the only product code with a Kafka client
        franz-go:
          list-mode: lax
          files:
            - $all
            - "!$test"
            - "!${base-path}/e2e/**"
            - "!${base-path}/examples/demo/**"
          allow: [github.com/twmb/franz-go/pkg/sr] # a module of its own, and no Kafka client
          deny:
            - pkg: github.com/twmb/franz-go
              desc: franz-go is the independent client of the tests and the demo
    revive:
      rules:
        - name: exported
          arguments: [disableStutteringCheck]
        - name: package-comments
        - name: error-return
        - name: indent-error-flow
        - name: receiver-naming

  exclusions:
    generated: strict
    presets: [std-error-handling]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
