# A whole platform on one machine. docs/guides/run-in-containers.md says how to use it, and
# what in it is not fit for production.
name: qilbee

x-build: &build
  context: ../..
  dockerfile: refserver/deploy/Dockerfile
  args: [GO_IMAGE, DEBIAN_IMAGE, NODE_IMAGE, POSTGRES_IMAGE, VAULT_IMAGE, SEAWEEDFS_IMAGE, PROGRAMS_IMAGE]

x-confined: &confined
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: [no-new-privileges=true]

x-daemon: &daemon
  <<: *confined
  restart: unless-stopped
  # The group that can read /secrets.
  group_add: ["10001"]
  depends_on:
    secrets: {condition: service_completed_successfully}

x-often: &often {interval: 2s, timeout: 5s, start_period: 2m}

x-gateway: &gateway
  <<: *daemon
  build: {<<: *build, target: server}
  command: [serve, --config, /secrets/qilbeed.toml]
  volumes: ["gateway-secrets:/secrets:ro"]
  networks: [front, storage, execution]
  # Longer than the 30 s that calls get to finish.
  stop_grace_period: 40s
  healthcheck:
    <<: *often
    test: [CMD, curl, --fail, --silent, --cacert, /secrets/ca.pem, "https://localhost:7470/readyz"]

services:
  secrets:
    <<: *confined
    build: {<<: *build, target: setup}
    command: [make-secrets]
    user: "0:10001"
    network_mode: none
    volumes:
      - postgres-secrets:/secrets/postgres
      - vault-secrets:/secrets/vault
      - seaweedfs-secrets:/secrets/seaweedfs
      - executor-secrets:/secrets/executor
      - gateway-secrets:/secrets/gateway

  postgres:
    <<: *daemon
    build: {<<: *build, target: postgres}
    # Its image puts a socket in /var/run.
    read_only: false
    volumes: ["postgres-secrets:/secrets:ro", "postgres-data:/var/lib/postgresql/data"]
    networks: [storage]
    healthcheck:
      <<: *often
      # Over TCP, which stays closed while the database is being created.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, qilbee]

  vault:
    <<: *daemon
    build: {<<: *build, target: vault}
    # Some releases of the official image cannot start vault without it.
    cap_add: [IPC_LOCK]
    volumes: ["vault-secrets:/secrets:ro", "vault-data:/vault/file"]
    networks: [storage]
    healthcheck:
      <<: *often
      test: [CMD, test, -e, /tmp/ready]

  seaweedfs:
    <<: *daemon
    build: {<<: *build, target: seaweedfs}
    volumes: ["seaweedfs-secrets:/secrets:ro", "seaweedfs-data:/var/lib/qilbee"]
    networks: [storage]
    stop_grace_period: 40s
    healthcheck:
      <<: *often
      test: [CMD, test, -e, /tmp/ready]

  executor:
    <<: *daemon
    build: {<<: *build, target: executor}
    init: true
    # Docker's defaults forbid the namespaces and mounts that the sandbox is made of.
    security_opt:
      - no-new-privileges=true
      - seccomp=./helm/qilbee/files/executor-seccomp.json
      - apparmor=unconfined
      - systempaths=unconfined
    volumes: ["executor-secrets:/secrets:ro", "executor-data:/var/lib/qilbee"]
    networks: [execution]
    stop_grace_period: 40s
    healthcheck:
      <<: *often
      test: [CMD, curl, --fail, --silent, --cacert, /secrets/ca.pem, "https://localhost:7471/healthz"]

  migrate:
    <<: *confined
    build: {<<: *build, target: server}
    command: [migrate, --config, /secrets/qilbeed.toml]
    volumes: ["gateway-secrets:/secrets:ro"]
    networks: [storage]
    depends_on:
      postgres: {condition: service_healthy}

  gateway-1:
    <<: *gateway
    ports: ["127.0.0.1:${QILBEE_GATEWAY_1_PORT:-7481}:7470"]
    depends_on:
      migrate: {condition: service_completed_successfully}
      vault: {condition: service_healthy}
      seaweedfs: {condition: service_healthy}
      executor: {condition: service_healthy}

  bootstrap:
    <<: *confined
    build: {<<: *build, target: setup}
    command: [bootstrap-platform]
    volumes: ["gateway-secrets:/secrets:ro", "executor-data:/var/lib/qilbee:ro", "operator-home:/home/qilbee"]
    networks: [storage]
    depends_on:
      gateway-1: {condition: service_healthy}

  gateway-2:
    <<: *gateway
    ports: ["127.0.0.1:${QILBEE_GATEWAY_2_PORT:-7482}:7470"]
    # So that `up --wait` returns only when tools can be shipped.
    depends_on:
      bootstrap: {condition: service_completed_successfully}

  client:
    <<: *confined
    profiles: [client]
    build: {<<: *build, target: client}
    environment: {QILBEE_CA_FILE: /home/qilbee/ca.pem}
    volumes: ["operator-home:/home/qilbee"]
    networks: [front]

# The executor shares no network with PostgreSQL, Vault or SeaweedFS, and has no way out.
networks:
  front:
  storage: {internal: true}
  execution: {internal: true}

volumes:
  postgres-secrets:
  vault-secrets:
  seaweedfs-secrets:
  executor-secrets:
  gateway-secrets:
  postgres-data:
  vault-data:
  seaweedfs-data:
  executor-data:
  operator-home:
