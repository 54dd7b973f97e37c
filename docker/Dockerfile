# From the repository's root:
#   docker build -f docker/Dockerfile --target cpu -t paclab:0.1.0 .
#   docker build -f docker/Dockerfile --target cuda -t paclab:0.1.0-cuda .
# One base serves both, because Ray wants the same Python, to the patch, on every node.
FROM python:3.11.13-slim-bookworm AS base

ENV PIP_NO_CACHE_DIR=1 \
    PIP_CONSTRAINT=/src/constraints.txt \
    PYTHONUNBUFFERED=1 \
    MLFLOW_DISABLE_TELEMETRY=true \
    RAY_AUTH_MODE=token \
    RAY_USAGE_STATS_ENABLED=0 \
    RAY_USAGE_STATS_REPORT_URL=disabled:

# KubeRay's probes call wget. Debian removes old versions from its mirrors, so it is not pinned.
# ray_bootstrap_config.yaml keeps Ray's head from asking the clouds' metadata addresses where it runs.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install -y --no-install-recommends wget \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home --uid 1000 paclab \
    && echo '{}' > /home/paclab/ray_bootstrap_config.yaml \
    && install -d -o paclab -g paclab /runs /artifacts

COPY pyproject.toml constraints.txt README.md /src/
COPY conf /src/conf
COPY kernels /src/kernels
COPY pipeline /src/pipeline
# hadolint ignore=DL3013
RUN pip install /src psycopg2-binary
WORKDIR /runs
CMD ["paclab", "--help"]

FROM base AS cuda
# The extra brings CUDA's libraries. NVIDIA's container toolkit mounts the host's driver.
ENV NVIDIA_VISIBLE_DEVICES=all \
    NVIDIA_DRIVER_CAPABILITIES=compute,utility
# hadolint ignore=DL3013
RUN pip install "/src[cuda13]"
USER 1000:1000

FROM base AS cpu
USER 1000:1000
