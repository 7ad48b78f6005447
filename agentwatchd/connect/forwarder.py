"""The script that carries a command hook to the daemon: sh and curl, as Python starts too slowly."""

from pathlib import Path
from shlex import quote

# -q must come first to skip ~/.curlrc. The reply is printed only once it is whole, and the token goes
# through a descriptor because any user can read a command line.
_SCRIPT = """\
#!/bin/sh
# Written by agentwatchd. Passes a hook to the daemon; whatever goes wrong, it prints nothing and exits 0.
exec 2>/dev/null
# A run that has a daemon of its own reports to no other.
[ -z "$AGENTWATCHD_RUN_URL" ] || [ "$AGENTWATCHD_RUN_URL" = {daemon} ] || exec cat >/dev/null
token= uptime= sent=
read -r uptime _ </proc/uptime || sent=$(date +%s)
read -r token <{token_file}
post() {{
exec curl -q --silent --fail --globoff --noproxy '*' --max-time "$1" \\
  --header @/dev/fd/3 --data-binary @- --url {url} 3<<HEADERS
Authorization: Bearer $token
Content-Type: application/json
Expect:
X-Agentwatchd-Pid: $PPID
X-Agentwatchd-Uptime: $uptime
X-Agentwatchd-Sent: $sent
X-Agentwatchd-Pane: ${{TMUX_PANE%%[[:cntrl:]]*}}
X-Agentwatchd-Run: ${{AGENTWATCHD_RUN%%[[:cntrl:]]*}}
X-Agentwatchd-Member: ${{AGENTWATCHD_MEMBER%%[[:cntrl:]]*}}
HEADERS
}}
reply=$(post 0.9) || exit 0
# The daemon may keep a stop hook open for a job. Such a reply is the request to wait with.
while case $reply in '{{"agentwatchd_wait":'*) ;; *) false ;; esac; do
  reply=$(printf %s "$reply" | post 30) || exit 0
done
printf %s "$reply"
exit 0
"""


def script(host: str, url: str, token_file: Path) -> str:
    """The forwarder for the daemon at `url`. Write it with mode 0700."""
    return _SCRIPT.format(
        daemon=quote(url), url=quote(f"{url}/v1/hooks/{host}"), token_file=quote(str(token_file))
    )


def command(script_file: Path) -> str:
    """The shell command that runs a forwarder.

    It succeeds when the script is gone, since a running session keeps its hooks after `disconnect`.
    `exec` makes the host the script's parent.
    """
    path = quote(str(script_file))
    return f"[ ! -x {path} ] || exec {path}"
