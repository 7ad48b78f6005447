"""Which of a member's sessions is its root, and which belong to that root."""

from agentwatchd.core.apply import jobs, loops
from agentwatchd.core.model.events import RuntimeEvent, SessionEnded, SessionStarted
from agentwatchd.core.model.state import Member, RootHolds, Session
from agentwatchd.core.model.traits import GENERIC
from agentwatchd.core.rules import work

MAX_SESSIONS = 1000  # Per member. Beyond it, the oldest that is doing nothing is dropped.


def track(member: Member, session: Session) -> None:
    """Bring the member's indexes up to date with one session."""
    root = member.root
    live = session.live = root is not None and session.top == root.id and not session.ended
    for index, belongs in (
        (member.busy, live and session.turn_open),
        (member.asking, live and session.inputs),
        (member.tripped, session.breaker.reason and not session.ended),
    ):
        if belongs:
            index[session.id] = session
        else:
            index.pop(session.id, None)


def hand_back(member: Member, session: Session, now: float) -> None:
    """A parent's silence counts from when its child has stopped working."""
    if parent := member.sessions.get(session.parent or ""):
        parent.last_event_at = now


def reindex(member: Member) -> None:
    root = member.sessions.get(member.root_id or "")
    member.root = root if root and not root.ended else None
    for index in (member.busy, member.asking, member.tripped):
        index.clear()
    for session in member.sessions.values():
        track(member, session)


def make_root(member: Member, session: Session, now: float) -> None:
    member.before_excuse_ends(now)
    session.rank = 1 + max(other.rank for other in member.sessions.values())
    if session.id != member.root_id or not session.host:  # A hosted one that is resumed keeps its back-off.
        member.holds, member.alarms = RootHolds(), {}
        if member.job is None and session.id != member.root_id:
            jobs.restart_meter(member)
    member.root_id, member.check = session.id, None
    member.host = session.host if session.host and session.host != GENERIC else member.host
    member.budgets.awaits_turn = False
    member.new_episode()
    reindex(member)


def first_seen(member: Member, session_id: str, event: RuntimeEvent, now: float) -> Session:
    if len(member.sessions) >= MAX_SESSIONS:
        _drop_oldest(member)
    session = member.sessions[session_id] = Session(session_id, top=session_id)
    if isinstance(event, SessionEnded):
        session.ended, session.ended_at = event.outcome, now
    elif not isinstance(event, SessionStarted):
        make_root(member, session, now)
    return session


def _drop_oldest(member: Member) -> None:
    others = (session for session in member.sessions.values() if session.id != member.root_id)
    oldest = min(others, key=lambda s: (bool(s.breaker.reason), not s.ended, s.turn_open))
    oldest.ended = "closed"
    track(member, oldest)
    del member.sessions[oldest.id]


def start(member: Member, session: Session, event: SessionStarted, now: float) -> None:
    session.host = event.host or session.host
    session.cwd = event.cwd or session.cwd
    session.transcript = event.transcript or session.transcript
    if session.run and event.run not in (None, session.run) and member.job is None:
        member.spend_news = []  # How an earlier run's job ended says nothing of this run.
    if event.host or event.headless:
        session.headless, session.run, session.process = event.headless, event.run, event.process
    session.teammate |= event.teammate
    session.title, session.pane = event.title or session.title, event.pane or session.pane
    session.wakeable = session.wakeable if event.wakeable is None else event.wakeable
    if event.resumed and session.has_listener:
        session.stopped_by = session.stopped_by or "reopened"
    if event.parent and event.parent != session.id and event.parent != session.parent:
        _adopt(member, session, event.parent, now)
        loops.count_subagent(member, now)
    if session is not member.root:
        member.before_excuse_ends(now)
        if not session.host:  # An adapter tells of each turn, so there only a person's lifts these.
            session.interrupted, session.asked_at = False, None
        session.breaker.close()  # Its cool-down is over, or this event would have been ignored.
        revive(member, session, now)


def revive(member: Member, session: Session, now: float) -> None:
    if session.parent:
        session.ended = None
        track(member, session)
    else:
        member.before_excuse_ends(now)
        session.ended = None
        make_root(member, session, now)


def _adopt(member: Member, child: Session, parent_id: str, now: float) -> None:
    unknown = parent_id not in member.sessions
    parent = member.sessions.setdefault(parent_id, Session(parent_id, top=parent_id))
    if parent.top == child.id:
        return  # Its own descendant cannot be its parent.
    for session in member.sessions.values():
        if session.top == child.id or session is child:
            session.top = parent.top
    child.parent = parent_id
    top = member.sessions.get(parent.top)
    if unknown:
        make_root(member, parent, now)
    elif child.id == member.root_id:
        if top and not top.ended:
            make_root(member, top, now)
        else:
            member.root_id = top.id if top else None
            replace_root(member, now)
    elif child.rank:
        reindex(member)  # It was a root once, so it may have descendants.


def end(member: Member, session: Session, event: SessionEnded, now: float) -> None:
    if session.ended:
        return
    member.before_excuse_ends(now)
    session.cut_short = session.turn_open or (session is member.root and work.was_to_go_on(member))
    session.ended, session.ended_at, session.turn_open = event.outcome, now, False
    loops.forget(member, session)
    hand_back(member, session, now)
    session.tools.clear()
    session.tool_names.clear()
    session.inputs.clear()
    if session is not member.root:
        track(member, session)
        return
    if event.outcome == "closed" and {"nudge_unanswered", "undeliverable"} & member.escalations.keys():
        member.new_episode()  # Closing the session is how a person deals with those.
    replace_root(member, now)


def replace_root(member: Member, now: float) -> None:
    replaced = (session for session in member.sessions.values() if not session.ended and not session.parent)
    if successor := max(replaced, key=lambda session: session.rank, default=None):
        make_root(member, successor, now)
    else:
        member.offline_since = now
        reindex(member)
