#!/bin/sh
set -eu
# With a plugin in place, OpenCode's first request waits until this dependency is installed: 70 s when offline.
settings="$XDG_CONFIG_HOME/opencode"
if [ ! -e "$settings/package-lock.json" ]; then
  mkdir -p "$settings"
  cp -R /opt/seed/node_modules /opt/seed/package.json /opt/seed/package-lock.json "$settings"
fi
# Without a password the server would be open to the network, so a missing or empty file stops it.
password=$(cat /run/secrets/opencode_password)
export OPENCODE_SERVER_PASSWORD="${password:?}"
exec opencode serve --hostname 0.0.0.0 --port 4096
