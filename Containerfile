# After ci/release.sh: podman build -f Containerfile -t gate-runner dist
FROM debian:bookworm-slim

ARG TARGETARCH
COPY gate-runner_*_${TARGETARCH}.deb /tmp/gate-runner.deb
RUN dpkg --install /tmp/gate-runner.deb && rm /tmp/gate-runner.deb

# NVIDIA's container runtime brings libcuda for "compute" and NVML for "utility".
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility
WORKDIR /work
ENTRYPOINT ["gate-runner"]
CMD ["run"]
