# Every Qilbee image, one to a target. Build from the repository's root:
#   docker build --file refserver/deploy/Dockerfile --target server .

ARG GO_IMAGE=golang:1.26-bookworm
ARG DEBIAN_IMAGE=debian:bookworm-slim
ARG NODE_IMAGE=node:22-bookworm-slim
ARG POSTGRES_IMAGE=postgres:17-bookworm
ARG VAULT_IMAGE=hashicorp/vault:2.0.1
ARG SEAWEEDFS_IMAGE=chrislusf/seaweedfs:4.18
# An image with qilbee, qilbeed and uv at its root saves compiling and fetching them.
ARG PROGRAMS_IMAGE=compiled

FROM ${DEBIAN_IMAGE} AS uv-wheel
ARG UV_VERSION=0.14.0
RUN apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends ca-certificates python3-pip \
 && pip install --only-binary :all: --target /wheel "uv==${UV_VERSION}"

FROM ${GO_IMAGE} AS compiled
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -o / ./gateway/cmd/qilbee ./refserver/cmd/qilbeed
COPY --from=uv-wheel /wheel/bin/uv /

FROM ${PROGRAMS_IMAGE} AS programs

# curl is for health checks.
FROM ${DEBIAN_IMAGE} AS base
RUN apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends ca-certificates curl openssl \
 && rm -rf /var/lib/apt/lists/* \
 && groupadd --gid 10001 qilbee \
 && useradd --uid 10001 --gid qilbee qilbee \
 && install --directory --owner qilbee --group qilbee --mode 700 /home/qilbee /var/lib/qilbee

# Debian 12's own Node.js is too old.
FROM ${NODE_IMAGE} AS node

FROM base AS sandbox
RUN apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends bubblewrap python3 tzdata \
 && rm -rf /var/lib/apt/lists/* \
 && ln --symbolic ../lib/node_modules/npm/bin/npm-cli.js /usr/local/bin/npm
COPY --from=node /usr/local/bin/node /usr/local/bin/
COPY --from=node /usr/local/lib/node_modules/npm /usr/local/lib/node_modules/npm

FROM scratch AS client
COPY --from=base /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=base --chown=10001:10001 /home/qilbee /home/qilbee
COPY --from=programs /qilbee /usr/local/bin/
USER 10001:10001
ENV HOME=/home/qilbee
WORKDIR /work
ENTRYPOINT ["/usr/local/bin/qilbee"]

FROM sandbox AS executor
COPY --from=programs /qilbeed /uv /usr/local/bin/
USER 10001:10001
ENTRYPOINT ["qilbeed"]
CMD ["executor", "--data", "/var/lib/qilbee", "--listen", ":7471", "--tls-cert", "/secrets/cert.pem", "--tls-key", "/secrets/key.pem"]

# On Linux it runs as the host's user, whoever that is. Each user makes a data
# folder of their own, so a start as the wrong one locks nobody out.
FROM sandbox AS dev
RUN install --directory --mode 1777 /data
COPY --from=programs /qilbeed /uv /usr/local/bin/
USER 10001:10001
ENTRYPOINT ["sh", "-c", "exec qilbeed dev --data /data/$(id -u) --listen :7470 --client-file /client/client.json \"$@\"", "sh"]

# The next four targets serve compose.yaml alone.

FROM base AS setup
COPY --from=programs /qilbee /qilbeed /usr/local/bin/
# COPY --chmod would need BuildKit, which Docker 20.10 does not use by default.
COPY refserver/deploy/setup/ /usr/local/bin/
RUN chmod 755 /usr/local/bin/make-secrets /usr/local/bin/bootstrap-platform
USER 10001:10001

FROM ${POSTGRES_IMAGE} AS postgres
USER postgres
ENV POSTGRES_USER=qilbee POSTGRES_PASSWORD_FILE=/secrets/password
CMD ["postgres", "-c", "ssl=on", "-c", "ssl_cert_file=/secrets/cert.pem", "-c", "ssl_key_file=/secrets/key.pem"]

FROM ${VAULT_IMAGE} AS vault
USER root
COPY refserver/deploy/vault/ /qilbee/
RUN chmod -R 755 /qilbee
USER vault
ENV VAULT_ADDR=https://127.0.0.1:8200 VAULT_CACERT=/secrets/ca.pem
ENTRYPOINT ["/qilbee/serve-unsealed"]

FROM ${SEAWEEDFS_IMAGE} AS weed

FROM base AS seaweedfs
COPY --from=weed /usr/bin/weed /usr/local/bin/
COPY refserver/deploy/seaweedfs/ /usr/local/bin/
RUN chmod 755 /usr/local/bin/serve-bucket
USER 10001:10001
ENTRYPOINT ["serve-bucket"]

# Last, so that it is the default target.
FROM base AS server
COPY --from=programs /qilbeed /usr/local/bin/
USER 10001:10001
ENTRYPOINT ["qilbeed"]
CMD ["serve"]
