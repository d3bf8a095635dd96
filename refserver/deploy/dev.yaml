# qilbeed dev in a container, for a qilbee that runs on the host.
name: qilbee-dev

services:
  dev:
    build:
      context: ../..
      dockerfile: refserver/deploy/Dockerfile
      target: dev
      args: [GO_IMAGE, DEBIAN_IMAGE, NODE_IMAGE, PROGRAMS_IMAGE]
    command: [--url, "http://127.0.0.1:${QILBEE_DEV_PORT:-7470}"]
    environment: [UV_DEFAULT_INDEX, npm_config_registry]
    ports: ["127.0.0.1:${QILBEE_DEV_PORT:-7470}:7470"]
    # On Linux, client.json belongs to whoever writes it. Docker Desktop maps owners by itself.
    user: "${QILBEE_USER:-10001:10001}"
    volumes:
      # SQLite's locks are not dependable in a folder that is shared with the host.
      - data:/data
      # Docker would create a missing folder as root.
      - {type: bind, source: ~/.qilbee/dev, target: /client, bind: {create_host_path: false}}
    init: true
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    # Docker's defaults forbid the namespaces and mounts that the sandbox is made of.
    security_opt:
      - no-new-privileges=true
      - seccomp=./helm/qilbee/files/executor-seccomp.json
      - apparmor=unconfined
      - systempaths=unconfined
    healthcheck:
      test: [CMD, curl, --fail, --silent, "http://127.0.0.1:7470/readyz"]
      interval: 2s
      start_period: 2m

volumes:
  data:
