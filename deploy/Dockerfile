# Three images from one wheel: `app`, `perception-gpu` and `perception-cpu`.

# Ubuntu 24.04 with Python 3.12. The backend is tied to that Python, so no other is installed.
ARG TRITON_IMAGE=nvcr.io/nvidia/tritonserver:25.10-py3
ARG PYTHON_IMAGE=python:3.11-slim-bookworm

FROM ${PYTHON_IMAGE} AS wheel
COPY . /checkout
RUN pip wheel --no-deps --wheel-dir /wheel /checkout


# The API, the eval service, the scheduler and the workers.
FROM ${PYTHON_IMAGE} AS app
RUN apt-get update \
 && apt-get install --yes --no-install-recommends curl \
 && rm -rf /var/lib/apt/lists/*
ARG EXTRAS=app
ARG PIP_EXTRA_INDEX_URL
ARG PLUGINS
RUN --mount=from=wheel,source=/wheel,target=/wheel --mount=type=cache,target=/root/.cache/pip \
    pip install "$(echo /wheel/*.whl)[${EXTRAS}]" ${PLUGINS}
COPY --chmod=755 deploy/check_presence.py /usr/local/bin/check_presence.py
# Compose picks the user, who need not be in /etc/passwd.
ENV HOME=/tmp USER=groundqa
USER nobody


FROM ${TRITON_IMAGE} AS perception-gpu
# A virtual environment, because pip cannot replace the packages that Ubuntu installed.
RUN apt-get update \
 && apt-get install --yes --no-install-recommends python3-venv \
 && rm -rf /var/lib/apt/lists/* \
 && python3 -m venv /opt/venv
ENV PATH=/opt/venv/bin:${PATH}
ARG PLUGINS
RUN --mount=from=wheel,source=/wheel,target=/wheel --mount=type=cache,target=/root/.cache/pip \
    pip install "$(echo /wheel/*.whl)[gpu,triton]" ${PLUGINS}
ENV HOME=/tmp USER=groundqa
USER nobody


# Triton comes from NVIDIA's wheel here, which spares a CPU host the CUDA image.
FROM ${PYTHON_IMAGE} AS perception-cpu
ARG PIP_EXTRA_INDEX_URL
ARG PLUGINS
RUN --mount=from=wheel,source=/wheel,target=/wheel --mount=type=cache,target=/root/.cache/pip \
    pip install "$(echo /wheel/*.whl)[models,triton]" ${PLUGINS}
ENV HOME=/tmp USER=groundqa
USER nobody
