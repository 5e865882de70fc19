# Build from the repository's root: docker build -f deploy/Dockerfile -t diff-deputy .
FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo build --release --locked --package deputy

FROM debian:bookworm-slim
RUN apt-get update \
    && apt-get install --yes --no-install-recommends bubblewrap ca-certificates git \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --create-home deputy \
    && install --directory --owner deputy --mode 700 /data
COPY --from=build /source/target/release/deputy /usr/local/bin/deputy
USER 10001
ENV DEPUTY_SERVER__LISTEN=0.0.0.0:8080 DEPUTY_SERVER__DATA_DIR=/data
VOLUME /data
EXPOSE 8080
ENTRYPOINT ["deputy"]
CMD ["serve"]
