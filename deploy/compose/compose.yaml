# OpenCode, its supervisor and Prometheus. docs/docker.md has the steps.
name: agentwatchd

x-confined: &confined
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-image: &image
  build: ../..
  pull_policy: build

services:
  # Holds the loopback network that OpenCode and the daemon share, so that either can restart alone.
  pod:
    <<: [*confined, *image]
    entrypoint: [sleep, infinity]
    init: true
    healthcheck:
      disable: true
    restart: unless-stopped
    ports: ["127.0.0.1:4096:4096"]
    networks:
      default:
        aliases: [agentwatchd]

  # Puts the plugin where OpenCode reads it, and ends.
  connect:
    <<: [*confined, *image]
    command: [connect, opencode, --yes]
    network_mode: none
    environment:
      AGENTWATCHD_CONFIG: /etc/agentwatchd/agentwatchd.toml
      XDG_CONFIG_HOME: /config
    secrets: [host_token]
    volumes:
      - ./agentwatchd.toml:/etc/agentwatchd/agentwatchd.toml:ro
      - state:/var/lib/agentwatchd
      - opencode-config:/config

  agentwatchd:
    <<: [*confined, *image]
    network_mode: service:pod
    restart: unless-stopped
    stop_grace_period: 30s
    depends_on:
      connect:
        condition: service_completed_successfully
    secrets: [operator_token, host_token, opencode_password]
    volumes:
      - ./agentwatchd.toml:/etc/agentwatchd/agentwatchd.toml:ro
      - state:/var/lib/agentwatchd

  # It gets neither the operator token nor the daemon's state, so an agent cannot lift its own limits.
  opencode:
    build: ../opencode
    network_mode: service:pod
    init: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    restart: unless-stopped
    depends_on:
      agentwatchd:
        condition: service_healthy
    env_file:
      - path: opencode.env # Your provider's key.
        required: false
    secrets: [host_token, opencode_password]
    volumes:
      - opencode-config:/config
      - opencode-home:/home/opencode
      - workspace:/workspace

  prometheus:
    <<: *confined
    image: prom/prometheus:v3.5.0
    restart: unless-stopped
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ../prometheus:/etc/prometheus:ro
      - prometheus:/prometheus

secrets:
  operator_token:
    file: secrets/operator_token
  host_token:
    file: secrets/host_token
  opencode_password:
    file: secrets/opencode_password

volumes:
  state:
  opencode-config:
  opencode-home:
  workspace:
  prometheus:
