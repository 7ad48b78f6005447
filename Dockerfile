# Any Debian-like base with Python 3.11 or later and its venv module.
ARG BASE_IMAGE=python:3.11-slim-bookworm

FROM ${BASE_IMAGE} AS build
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1
WORKDIR /src
RUN python3 -m venv /opt/agentwatchd
# The dependencies get a layer of their own, which a change to the source does not rebuild.
COPY pyproject.toml constraints.txt ./
RUN python3 -c 'import tomllib; print(*tomllib.load(open("pyproject.toml", "rb"))["project"]["dependencies"], sep="\n")' > needed.txt \
 && /opt/agentwatchd/bin/pip install --constraint constraints.txt --requirement needed.txt
COPY . .
RUN /opt/agentwatchd/bin/pip install --no-deps . \
 && /opt/agentwatchd/bin/pip uninstall --yes pip setuptools

FROM ${BASE_IMAGE}
LABEL org.opencontainers.image.title="agentwatchd" \
      org.opencontainers.image.description="Wakes AI coding agents that stop with work left, and halts the ones that spin"
# A new volume takes the owner of the directory that it covers.
RUN useradd --uid 10001 --user-group --no-create-home --home-dir /var/lib/agentwatchd --shell /usr/sbin/nologin agentwatchd \
 && install -d -o 10001 -g 10001 -m 700 /var/lib/agentwatchd /config
COPY --from=build /opt/agentwatchd /opt/agentwatchd
# The API stays on loopback. Only probes and metrics are offered to the network.
ENV PATH=/opt/agentwatchd/bin:$PATH \
    XDG_CONFIG_HOME=/etc \
    AGENTWATCHD_STATE_DIR=/var/lib/agentwatchd \
    AGENTWATCHD_METRICS_LISTEN=0.0.0.0:7434 \
    SQLITE_TMPDIR=/var/lib/agentwatchd
USER 10001:10001
WORKDIR /var/lib/agentwatchd
VOLUME /var/lib/agentwatchd
EXPOSE 7434
HEALTHCHECK --interval=30s --timeout=10s --start-period=60s \
    CMD ["python3", "-I", "-S", "-c", "import http.client, os, sys; c = http.client.HTTPConnection(os.environ['AGENTWATCHD_METRICS_LISTEN']); c.request('GET', '/readyz'); sys.exit(c.getresponse().status != 200)"]
ENTRYPOINT ["agentwatchd"]
CMD ["serve"]
