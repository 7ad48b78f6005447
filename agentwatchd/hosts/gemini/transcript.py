"""What the rows of Gemini CLI's transcript show. No I/O."""

import re
from collections.abc import Iterator

from agentwatchd.sessions import observations as seen
from agentwatchd.sessions.adapter import Json
from agentwatchd.sessions.errors import ProviderError
from agentwatchd.sessions.files.following import RowReader, counts, time_of
from agentwatchd.sessions.view import SessionView


def _news_in(row: Json) -> Iterator[seen.Observation]:
    match row:
        case {"type": "gemini", "tokens": dict(tokens)}:
            asked, tool, cached, said, thought = counts(
                tokens, "input", "tool", "cached", "output", "thoughts"
            )
            yield seen.Usage(str(row.get("model")), max(asked + tool - cached, 0), said + thought, cached)
        case {"type": "info", "content": "Switched to Plan Mode."}:
            yield seen.Mode(planning=True)
        case {"type": "user", "content": [{"text": str(text)}, *_]}:
            if text.startswith("User has manually exited Plan Mode"):
                yield seen.Mode(planning=False)
            elif "</state_snapshot>" in text:  # `PreCompress` is no sign: it comes before every turn.
                yield seen.Compacted()


ROW_READER = RowReader(re.compile(rb'"tokens"|Plan Mode|</state_snapshot>'), _news_in)


def unannounced_end(session: SessionView, rows: list[Json]) -> seen.Observation | None:
    """The transcript has only the words that were on the screen."""
    for row in _since_last_hook(session, rows) if session.turn_open else ():
        kind, words = row.get("type"), str(row.get("content"))
        if kind == "info" and words == "Request cancelled.":
            return seen.Interrupted()
        if kind == "error" and "API Error" in words:
            return seen.Failed(ProviderError(words))
    return None


def last_reply(session: SessionView, rows: list[Json]) -> Json | None:
    """The model's answer to the call that the last hook announced."""
    return next((row for row in _since_last_hook(session, rows) if row.get("type") == "gemini"), None)


def missed_stop(session: SessionView, rows: list[Json], before: float) -> seen.Stopped | None:
    """The end of a turn whose `AfterAgent` did not reach the daemon, if its words are older than `before`."""
    match next((row for row in _since_last_hook(session, rows) if row.get("type") in ("user", "gemini")), {}):
        case {"type": "gemini", "content": str(words)} as row if words and not row.get("toolCalls"):
            return seen.Stopped(words) if time_of(row) < before else None
    return None


def was_sent_back(session: SessionView, rows: list[Json]) -> bool:
    """Whether some stop hook has refused to let the last turn end."""
    return not session.turn_open and any(
        row.get("type") == "warning" and str(row.get("content")).startswith("Agent execution blocked")
        for row in _since_last_hook(session, rows)
    )


def last_words(whole_turn: str, rows: list[Json]) -> str:
    """`prompt_response` joins the words of every step. Only the transcript shows where the last begin."""
    last = next((row.get("content") for row in rows if row.get("type") == "gemini"), None)
    whole_turn = whole_turn.removeprefix("[no response text]")
    return last if isinstance(last, str) and whole_turn.rstrip().endswith(last.rstrip()) else whole_turn


def _since_last_hook(session: SessionView, rows: list[Json]) -> Iterator[Json]:
    return (row for row in rows if time_of(row) >= session.heard_at)
