#!/bin/sh
set -eu
# With a plugin in place, OpenCode's first request waits for npm to install this package. Ours does not
# import it, so it is marked as installed. Drop this step if a plugin or tool of your own does.
settings="$XDG_CONFIG_HOME/opencode"
if [ ! -e "$settings/package.json" ]; then
  package='{"dependencies": {"@opencode-ai/plugin": "*"}}'
  mkdir -p "$settings/node_modules"
  echo "{\"packages\": {\"\": $package}}" > "$settings/package-lock.json"
  echo "$package" > "$settings/package.json"
fi
# Without a password the server would be open to the network, so a missing or empty file stops it.
password=$(cat /run/secrets/opencode_password)
export OPENCODE_SERVER_PASSWORD="${password:?}"
exec opencode serve --hostname 0.0.0.0 --port 4096
