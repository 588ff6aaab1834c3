# Any Debian-like image with Python 3.11 or later will do as the base.
ARG BASE=docker.io/library/python:3.11-slim-bookworm

FROM ${BASE} AS base
ENV PATH=/opt/wordlattice/bin:$PATH PYTHONUNBUFFERED=1

FROM base AS build
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1
WORKDIR /source
COPY pyproject.toml constraints.txt ./
RUN python3 -m venv /opt/wordlattice \
    && python -c "import tomllib; print(*tomllib.load(open('pyproject.toml', 'rb'))['project']['dependencies'], sep='\n')" > needs.txt \
    && pip install -c constraints.txt -r needs.txt
COPY . .
# Kernels use all that a processor offers, so on another kind of processor the first start compiles them again.
RUN pip install --no-deps . \
    && NUMBA_CACHE_DIR=/opt/wordlattice/kernels python docker/compile.py \
    && date +%s%N > /opt/wordlattice/kernels/build \
    && install docker/entrypoint.sh /opt/wordlattice/bin/entrypoint \
    && chmod -R a+rX /opt/wordlattice

FROM base
COPY --from=build /opt/wordlattice /opt/wordlattice
# The group is root's, so that the folders also suit platforms that choose a user id at random.
RUN useradd --uid 10001 --gid 0 --home-dir /tmp --no-create-home wordlattice \
    && install -d -o wordlattice -g 0 -m 775 /graphs /cache /data
ENV WORDLATTICE_HOST=0.0.0.0 \
    WORDLATTICE_PORT=8000 \
    WORDLATTICE_CACHE=/cache/models \
    WORDLATTICE_DATA=/data \
    HF_HOME=/cache/huggingface \
    HOME=/tmp \
    NUMBA_CACHE_DIR=/tmp/kernels
USER 10001:0
WORKDIR /data
VOLUME ["/graphs", "/cache", "/data"]
EXPOSE 8000
# The first start downloads the models, and prepares them.
HEALTHCHECK --interval=10s --timeout=5s --start-period=30m \
    CMD ["python", "-c", "import http.client as h, os; c = h.HTTPConnection('127.0.0.1', os.environ['WORDLATTICE_PORT']); c.request('GET', '/readyz'); exit(c.getresponse().status != 200)"]
ENTRYPOINT ["entrypoint"]
CMD ["serve"]
