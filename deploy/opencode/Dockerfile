# An OpenCode server for the Compose and Kubernetes examples. Add the tools that your agents need.
ARG BASE_IMAGE=node:22-bookworm-slim
FROM ${BASE_IMAGE}
ARG OPENCODE_VERSION=1.19.5
RUN apt-get update \
 && apt-get install --yes --no-install-recommends ca-certificates git ripgrep \
 && npm install --global --allow-scripts=opencode-ai "opencode-ai@${OPENCODE_VERSION}" \
 && rm -rf /var/lib/apt/lists/* /root/.npm
# The sidecar's user id, since the two share the volume with the plugin.
RUN useradd --uid 10001 --user-group --create-home opencode \
 && install -d -o 10001 -g 10001 /workspace /config
COPY start.sh /usr/local/bin/start-opencode
ENV HOME=/home/opencode \
    XDG_CONFIG_HOME=/config \
    OPENCODE_DISABLE_AUTOUPDATE=1 \
    AGENTWATCHD_PLUGIN_TOKEN_FILE=/run/secrets/host_token
USER 10001:10001
WORKDIR /workspace
EXPOSE 4096
CMD ["start-opencode"]
