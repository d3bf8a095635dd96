# Stand-ins for the official images, with the users, paths and variables that
# refserver/deploy relies on. .scripts/stand-in-images builds them.
ARG DEBIAN_IMAGE=scratch

FROM ${DEBIAN_IMAGE} AS postgres
RUN mkdir /etc/postgresql-common \
 && echo 'create_main_cluster = false' >/etc/postgresql-common/createcluster.conf \
 && apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends postgresql \
 && ln --symbolic /usr/lib/postgresql/*/bin/* /usr/local/bin/ \
 && install --directory --owner postgres --group postgres --mode 700 /var/lib/postgresql/data
COPY --chmod=755 postgres-entrypoint /usr/local/bin/
ENV PGDATA=/var/lib/postgresql/data
VOLUME /var/lib/postgresql/data
STOPSIGNAL SIGINT
ENTRYPOINT ["postgres-entrypoint"]

FROM ${DEBIAN_IMAGE} AS vault
RUN useradd --system --create-home vault \
 && install --directory --owner vault --group vault /vault/file
COPY vault /usr/local/bin/
VOLUME /vault/file

FROM scratch AS node
COPY node /usr/local/bin/
ADD npm.tar /usr/local/lib/node_modules/npm/

FROM scratch AS seaweedfs
COPY weed /usr/bin/

FROM scratch AS programs
COPY qilbee qilbeed uv /
