"""The script that carries a command hook to the daemon.

A host waits for it in every step. Bash opens the socket itself, since starting curl or Python takes several
times as long as all the rest. It must run on bash 3.2, which is macOS's.
"""

import os
import shutil
from pathlib import Path
from shlex import quote
from urllib.parse import urlsplit

from agentwatchd.errors import UserError

# With -p, bash takes no start-up file, option or function from the environment. It has no timeout for
# connecting or writing, so a child does both. No command line holds the token, as any user can read those.
_SCRIPT = r"""#!{bash} -p
# Written by agentwatchd. Passes a hook to the daemon; whatever goes wrong, it prints nothing and exits 0.
exec 2>/dev/null
set +eu +o posix
# A run that has a daemon of its own reports to no other.
[ -z "$AGENTWATCHD_RUN_URL" ] || [ "$AGENTWATCHD_RUN_URL" = {url} ] || exec cat >/dev/null
unset token uptime sent body
LC_ALL=C n=$'\r\n'
read -r uptime _ </proc/uptime || sent=$(date +%s)
read -r token <{token_file}
# Status 1 is the end of the input. Whatever is longer goes through cat, as all does in a bash without -N.
IFS= read -r -N 65536 body
[ $? = 1 ] || body+=$(cat)
post() {{
  exec 3<>{socket} || return
  echo -E "POST /v1/hooks/{host} HTTP/1.1${{n}}Host: "{address}"${{n}}Connection: close${{n}}\
Authorization: Bearer $token${{n}}\
Content-Type: application/json${{n}}\
Content-Length: $((${{#body}} + 1))${{n}}\
X-Agentwatchd-Pid: $PPID${{n}}\
X-Agentwatchd-Uptime: $uptime${{n}}\
X-Agentwatchd-Sent: $sent${{n}}\
X-Agentwatchd-Pane: ${{TMUX_PANE%%[[:cntrl:]]*}}${{n}}\
X-Agentwatchd-Run: ${{AGENTWATCHD_RUN%%[[:cntrl:]]*}}${{n}}\
X-Agentwatchd-Member: ${{AGENTWATCHD_MEMBER%%[[:cntrl:]]*}}$n$n$body" >&3
  IFS= read -r -d '' reply <&3
  body=${{reply#*"$n$n"}}
  case $reply in 'HTTP/1.'?' 200 '*[Ll]"ength: ${{#body}}$n"*) printf %s "$body" ;; esac
}}
# The daemon may keep a stop hook open for a job. Such a reply is the request to wait with.
patience=1
while IFS= read -r -t $patience body < <(post; echo); do
  case $body in '{{"agentwatchd_wait":'*) patience=30 ;; *) printf %s "$body"; exit 0 ;; esac
done
kill -9 $!
exit 0
"""


def script(host: str, url: str, token_file: Path) -> str:
    """The forwarder for the daemon at `url`. Write it with mode 0700."""
    # The system's own comes first, as no upgrade or change of environment moves it.
    if (bash := shutil.which("bash", path=os.defpath) or shutil.which("bash")) is None:
        raise UserError("hooks need bash, which is not on PATH; install it first")
    daemon = urlsplit(url)
    return _SCRIPT.format(
        bash=bash,
        host=host,
        url=quote(url),
        address=quote(daemon.netloc),
        socket=quote(f"/dev/tcp/{daemon.hostname}/{daemon.port}"),
        token_file=quote(str(token_file)),
    )


def command(script_file: Path) -> str:
    """The command that runs a forwarder, in whatever shell the host uses: sh, bash, zsh or fish.

    It succeeds when the script is gone, since a running session keeps its hooks after `disconnect`.
    A shell that is bash needs no second one. Either way the host is the script's parent.
    """
    path = quote(str(script_file))
    return f'[ -x {path} ] || exit 0; [ "$0" = bash ] || [ "$0" = /bin/bash ] && . {path}; exec {path}'
