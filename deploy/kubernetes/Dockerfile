# From the repository's root: docker build -f deploy/kubernetes/Dockerfile -t registry.example/gate-runner:0.1.0 .
ARG KUBECTL=v1.34.3
FROM registry.k8s.io/kubectl:${KUBECTL} AS kubectl

FROM rust:1.95-bookworm AS build
COPY . /src
RUN cargo install --locked --path /src/crates/gate-runner --root /usr/local

# NVIDIA's container runtime brings the driver's libraries.
FROM debian:bookworm-slim
COPY --from=kubectl /bin/kubectl /usr/local/bin/
COPY --from=build /usr/local/bin/gate-runner /usr/local/bin/
COPY deploy /opt/gate-runner
