"""Where a person finds a member. The commands import this to word it, so the rules are loaded only on use."""

from typing import TYPE_CHECKING

from typing_extensions import TypedDict

from agentwatchd.core.model.names import printable, quoted

if TYPE_CHECKING:
    from agentwatchd.core.model.state import Member


class Place(TypedDict):
    """Of its root session, or of the last one that it had."""

    session: str | None
    directory: str | None
    branch: str | None  # The core reads no file, so `branches.fill_branches` sets it.
    title: str | None  # The host's own name for the session.
    pane: str | None  # In tmux, while the session lives.
    resume: str | None  # The command that reopens it.


def place_of(member: "Member") -> Place:
    from agentwatchd.core.rules.escalation import resume_command

    last = member.last_root
    return Place(
        session=last.id if last else None,
        directory=last.cwd if last else None,
        branch=None,
        title=last.title if last else None,
        pane=member.root.pane if member.root else None,
        resume=resume_command(member),
    )


def place_in_words(place: Place) -> str:
    """As in `in /src/shop on main, "Fix the login", tmux pane %3`; empty if nothing is known."""
    directory, branch, title, pane = place["directory"], place["branch"], place["title"], place["pane"]
    parts = (
        directory and f"in {directory}" + (f" on {branch}" if branch else ""),
        title and quoted(title, 80),
        pane and f"tmux pane {pane}",
    )
    return printable(", ".join(filter(None, parts)))
