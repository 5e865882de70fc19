# Build from the repository's root: docker build -f deploy/Dockerfile -t diff-deputy .
FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo build --release --locked --package deputy

FROM debian:bookworm-slim
LABEL org.opencontainers.image.title="Diff Deputy" \
      org.opencontainers.image.description="A self-hosted pull-request reviewer" \
      org.opencontainers.image.licenses="Apache-2.0"
RUN apt-get update \
    && apt-get install --yes --no-install-recommends bubblewrap ca-certificates git \
    && rm -rf /var/lib/apt/lists/* \
    && groupadd --gid 10001 deputy \
    && useradd --uid 10001 --gid 10001 --create-home deputy \
    && install --directory --owner deputy --group deputy --mode 700 /data
COPY LICENSE crates/server/web/vendor/htmx.LICENSE /usr/share/doc/diff-deputy/
COPY --from=build /source/target/release/deputy /usr/local/bin/deputy
USER 10001:10001
# Both roles listen on one port, so that one check serves both.
ENV DEPUTY_SERVER__LISTEN=0.0.0.0:8080 \
    DEPUTY_SERVER__WORKER_LISTEN=0.0.0.0:8080 \
    DEPUTY_SERVER__DATA_DIR=/data \
    DEPUTY_DOCS__DIR=/data/docs
VOLUME /data
EXPOSE 8080
# Bash opens the socket itself, which spares the image an HTTP client.
HEALTHCHECK --interval=15s --timeout=5s --start-period=60s \
    CMD ["bash", "-c", "exec 3<>/dev/tcp/127.0.0.1/${DEPUTY_SERVER__LISTEN##*:} && printf 'GET /healthz HTTP/1.0\\r\\n\\r\\n' >&3 && read -r _ status _ <&3 && [ \"$status\" = 200 ]"]
ENTRYPOINT ["deputy"]
CMD ["serve"]
