# One image for the gateways and for Ray's pods, which must run the same Python, Ray and roadice.
FROM python:3.14-slim-trixie AS base
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1 PIP_ROOT_USER_ACTION=ignore

FROM base AS build
COPY . /source
RUN pip wheel --no-deps --wheel-dir /wheels /source

FROM base
# Process 1 must reap the orphans that Ray's processes leave when they are killed.
RUN apt-get update && apt-get install --yes --no-install-recommends tini && rm -r /var/lib/apt/lists/*
# No virtual environment: KubeRay starts Ray in a login shell, which resets PATH.
COPY requirements.lock /usr/local/share/roadice/
# PyPI's torch is a CUDA build of several GB.
RUN pip install --no-deps --index-url https://download.pytorch.org/whl/cpu \
    --constraint /usr/local/share/roadice/requirements.lock torch
RUN --mount=from=build,source=/wheels,target=/wheels \
    pip install --constraint /usr/local/share/roadice/requirements.lock "$(echo /wheels/*.whl)[weather]"

RUN groupadd --gid 10001 roadice && useradd --uid 10001 --gid 10001 --create-home roadice \
    && install --directory --owner roadice --group roadice /data
USER 10001:10001
WORKDIR /data
EXPOSE 50051 8451
ENTRYPOINT ["tini", "--", "roadice"]
CMD ["serve", "--host", "0.0.0.0"]
