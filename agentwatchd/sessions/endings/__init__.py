"""How a turn ended, read from the agent's closing message, the person's request and the todo list."""

from agentwatchd.sessions.endings.ending import ending_of
from agentwatchd.sessions.endings.reporting import TodoState
from agentwatchd.sessions.endings.request import Request, read_request

__all__ = ["Request", "TodoState", "ending_of", "read_request"]
