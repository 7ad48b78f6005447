# An OpenCode server for the Compose and Kubernetes examples. Add the tools that your agents need.
ARG BASE_IMAGE=node:22-bookworm-slim
FROM ${BASE_IMAGE}
ARG OPENCODE_VERSION=1.19.5
RUN apt-get update \
 && apt-get install --yes --no-install-recommends ca-certificates git ripgrep \
 && npm install --global "opencode-ai@${OPENCODE_VERSION}" \
 && rm -rf /var/lib/apt/lists/* /root/.npm
# The sidecar's user id, since the two share the volume with the plugin.
RUN useradd --uid 10001 --user-group --create-home opencode \
 && install -d -o 10001 -g 10001 /workspace /config
ENV HOME=/home/opencode XDG_CONFIG_HOME=/config OPENCODE_DISABLE_AUTOUPDATE=1
USER 10001:10001
WORKDIR /workspace
EXPOSE 4096
# Without a password the server would be open to the network, so a missing or empty file stops it.
CMD ["sh", "-ec", "password=$(cat /run/secrets/opencode_password); OPENCODE_SERVER_PASSWORD=${password:?} exec opencode serve --hostname 0.0.0.0 --port 4096"]
