# Three NATS nodes, each service with a standby, and two gateways, all over TLS. See README.md.
name: devir

x-container: &container
  image: devir
  pull_policy: never
  # BusyBox wget leaves an orphaned ssl_client after each health check, which process 1 must reap.
  init: true
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-nats: &nats
  <<: *container
  restart: unless-stopped
  entrypoint: [nats-server, -c, nats-server.conf]
  depends_on:
    setup: {condition: service_completed_successfully}

# A service's working directory is its own data directory, which its two instances share.
x-part: &part
  <<: *container
  restart: unless-stopped
  entrypoint: [devir, run, --json, --data=., "--http-listen=0.0.0.0:8422", --tls-cert=http.pem, --tls-key=http-key.pem]
  depends_on: [nats-1, nats-2, nats-3]
  stop_grace_period: 1m
  healthcheck:
    test: [CMD, wget, -q, -O, /dev/null, --no-check-certificate, "https://127.0.0.1:8422/readyz"]
    interval: 10s
    start_period: 1m

services:
  # The only container that sees every directory.
  setup:
    <<: *container
    build: {context: .., dockerfile: deploy/Dockerfile}
    pull_policy: build
    entrypoint: [sh, /compose-setup.sh]
    network_mode: none
    volumes:
      - ./compose-setup.sh:/compose-setup.sh:ro
      - secrets:/data
      - tls:/tls
      - nats-1:/data/nats-1
      - nats-2:/data/nats-2
      - nats-3:/data/nats-3
      - gateway:/data/gateway
      - policy-checker:/data/policy-checker
      - capacity-tracker:/data/capacity-tracker
      - approval-router:/data/approval-router
      - audit-writer:/data/audit-writer

  nats-1:
    <<: *nats
    working_dir: /data/nats-1
    volumes: ["nats-1:/data/nats-1", "tls:/tls:ro"]
    ports: ["127.0.0.1:4222:4222"]
  nats-2:
    <<: *nats
    working_dir: /data/nats-2
    volumes: ["nats-2:/data/nats-2", "tls:/tls:ro"]
    ports: ["127.0.0.1:4223:4222"]
  nats-3:
    <<: *nats
    working_dir: /data/nats-3
    volumes: ["nats-3:/data/nats-3", "tls:/tls:ro"]
    ports: ["127.0.0.1:4224:4222"]

  gateway-a: &gateway
    <<: *part
    working_dir: /data/gateway
    volumes: ["gateway:/data/gateway", "${DEVIR_ORG:-../examples/orgs/hiring}:/org:ro"]
    command: [gateway, --instance=a, --org=/org]
    ports: ["127.0.0.1:8422:8422"]
  gateway-b:
    <<: *gateway
    command: [gateway, --instance=b]
    ports: ["127.0.0.1:8423:8422"]

  policy-checker-a: &policy-checker
    <<: *part
    working_dir: /data/policy-checker
    volumes: ["policy-checker:/data/policy-checker"]
    command: [policy-checker, --instance=a]
  policy-checker-b:
    <<: *policy-checker
    command: [policy-checker, --instance=b]

  capacity-tracker-a: &capacity-tracker
    <<: *part
    working_dir: /data/capacity-tracker
    volumes: ["capacity-tracker:/data/capacity-tracker"]
    command: [capacity-tracker, --instance=a]
  capacity-tracker-b:
    <<: *capacity-tracker
    command: [capacity-tracker, --instance=b]

  approval-router-a: &approval-router
    <<: *part
    working_dir: /data/approval-router
    volumes: ["approval-router:/data/approval-router"]
    command: [approval-router, --instance=a]
  approval-router-b:
    <<: *approval-router
    command: [approval-router, --instance=b]

  audit-writer-a: &audit-writer
    <<: *part
    working_dir: /data/audit-writer
    volumes: ["audit-writer:/data/audit-writer"]
    command: [audit-writer, --instance=a]
    environment:
      - OTEL_EXPORTER_OTLP_ENDPOINT
      - OTEL_EXPORTER_OTLP_HEADERS
      - OTEL_EXPORTER_OTLP_PROTOCOL
      - OTEL_EXPORTER_OTLP_TRACES_ENDPOINT
      - OTEL_EXPORTER_OTLP_TRACES_HEADERS
      - OTEL_EXPORTER_OTLP_TRACES_PROTOCOL
  audit-writer-b:
    <<: *audit-writer
    command: [audit-writer, --instance=b]

volumes:
  secrets:
  tls:
  nats-1:
  nats-2:
  nats-3:
  gateway:
  policy-checker:
  capacity-tracker:
  approval-router:
  audit-writer:
