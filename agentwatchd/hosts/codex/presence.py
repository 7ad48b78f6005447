"""Whether a terminal still shows a thread, so that a nudge starts no work that nobody sees.

Codex does not say, but it unloads a thread some time after its last client has left. So any sign that a
terminal may have left puts the nudge off until that time has passed.
"""

from contextlib import suppress

import anyio

from agentwatchd.hosts.codex.clients import connections
from agentwatchd.hosts.codex.rpc import Refused
from agentwatchd.hosts.codex.server import Server
from agentwatchd.hosts.codex.thread import Thread

DEFAULT_UNLOAD_DELAY = 60.0
UNLOAD_MARGIN = 3.0  # Our own lingering, and the SessionEnd hooks that run before the thread is closed.
LONGEST_WAIT = 90.0


async def is_shown(server: Server, thread: Thread) -> bool:
    """May take as long as Codex needs to unload a thread."""
    if (sign := await _last_sign_of_leaving(server, thread)) is None:
        return True
    wait = sign + await _unload_delay(server) + UNLOAD_MARGIN - anyio.current_time()
    if wait > LONGEST_WAIT:
        return False
    with anyio.move_on_after(wait):
        await thread.closed.wait()
    return not thread.closed.is_set() and (await _last_sign_of_leaving(server, thread) or sign) <= sign


async def _last_sign_of_leaving(server: Server, thread: Thread) -> float | None:
    read_state = (await thread.read()).read_state
    clients, now = await connections(server.socket), anyio.current_time()
    if thread.clients - clients:
        thread.maybe_left_at = now
    thread.clients = clients
    signs = [] if thread.maybe_left_at is None else [thread.maybe_left_at]
    if len(clients) == 1:  # We are alone, and unless a client has left, we were so already.
        signs.append(thread.shown_at)
    if read_state is None or read_state.first_unread is not None:  # A terminal marks each turn as read.
        signs.append(min(thread.released_at, now))
    return max(signs, default=None)


async def _unload_delay(server: Server) -> float:
    with suppress(Refused):
        match await server.rpc.call("config/read"):
            case {"config": {"thread_unload_delay_secs": int(seconds)}}:
                return seconds
    return DEFAULT_UNLOAD_DELAY
