# From the repository's root: docker build -f deploy/Dockerfile -t clusterstack:0.1.0 .
FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo build --locked --release --bin clusterstack

FROM debian:bookworm-slim
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /source/target/release/clusterstack /usr/local/bin/
# It writes only below --cache-dir, so the root can be read-only.
USER 65532:65532
ENTRYPOINT ["clusterstack"]
CMD ["run"]
