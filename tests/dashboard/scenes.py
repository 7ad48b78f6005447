"""Made-up teams to look at."""

import random
import time

from tests.support.events import event, storm, task

SCENE_POLICY = {"settle": "100ms", "input_wait_after": "500ms", "board_stuck_after": "1s"}


def work(member, team, start, end, pace=6):
    """A turn's steps and tool calls."""
    chance, at = random.Random(f"{member}{end - start:.0f}"), start
    yield event("turn_started", member, team, at=at)
    while (done := at + 1 + chance.expovariate(1 / pace)) < end:
        call = {"call": str(at), "tool": chance.choice(["Read", "Edit", "Bash", "Grep"])}
        yield event("step", member, team, at=at + 0.2)
        yield event("tool_started", member, team, at=at + 0.5, **call)
        yield event("tool_finished", member, team, at=at + 0.5 + (done - at - 1) / 2, **call)
        at = done


def small_company(daemon):
    now, pay, web, docs = time.time(), "payments", "storefront", "docs-site"
    roster = {
        pay: {"mira": "claude", "ana": "claude", "bo": "codex", "chen": "opencode", "dara": "gemini"},
        web: {"eli": "claude", "fay": "copilot", "gus": "codex"},
        docs: {"hana": "claude", "ivo": "claude"},
    }
    for team, members in roster.items():
        for place, (name, host) in enumerate(members.items()):
            daemon.post(event("member_joined", name, team, host=host, lead=not place))
            transcript = f"/home/sam/.{host}/sessions/{name}.jsonl"
            where = {"cwd": f"/home/sam/src/{team}", "transcript": transcript}
            daemon.post(event("session_started", name, team, at=now - 600, **where))

    def review(state):
        return {"id": "r1", "reviewer": "mira", "state": state}

    daemon.post(
        task("1", "completed", "ana", pay, "Model refunds in the ledger", review=review("approved")),
        task("2", "completed", "bo", pay, "Add the currency table"),
        task("3", "in_progress", "ana", pay, "Make webhook retries idempotent"),
        task("4", "in_progress", "bo", pay, "Migrate invoices to the new schema"),
        task("5", "completed", "chen", pay, "Round half to even in tax totals", review=review("started")),
        task("6", "pending", "ana", pay, "Document the retry headers"),
        task("7", "pending", "chen", pay, "Backfill invoice totals", blocked_by=["4"]),
        task("8", "pending", "dara", pay, "Drop the legacy invoice columns", blocked_by=["7"]),
        task("9", "in_progress", "dara", pay, "Reconcile payouts nightly"),
        task("1", "in_progress", "eli", web, "Plan the checkout rewrite"),
        task("2", "in_progress", "fay", web, "Lazy-load product images"),
        task("3", "in_progress", "gus", web, "Upgrade the search client"),
        event("board_mirrored", None, docs, shadow=True),
        task("1", "in_progress", "ivo", docs, "Rewrite the quick start"),
    )
    daemon.post(
        *work("mira", pay, now - 90, now),
        *work("ana", pay, now - 500, now - 200),
        event("turn_settled", "ana", pay, at=now - 200),
        *work("bo", pay, now - 590, now - 400, 3),
        event("input_requested", "bo", pay, at=now - 400),
        event("input_resolved", "bo", pay, at=now - 340),
        *work("bo", pay, now - 340, now - 260),
        event("turn_settled", "bo", pay, at=now - 260),
        *work("dara", pay, now - 60, now - 20),
        event("turn_settled", "dara", pay),
        event("report", "dara", pay, state="still_working", note="Waiting for the sandbox's nightly batch"),
        *work("eli", web, now - 60, now),
        *work("fay", web, now - 60, now - 5),
        event("input_requested", "fay", web),
        event("turn_settled", "gus", web, outcome="rate_limited"),
        event("turn_settled", "ivo", docs),
        event("nudge_requested", "ivo", docs),
    )
    daemon.wait_for_record("delivery", member="bo")
    daemon.post(*work("bo", pay, now - 150, now - 6, 1.5), *storm(now - 4, "bo", pay))
    for number, name in enumerate(["api-gateway", "dotfiles", "blog", "scratch"]):
        daemon.post(event("session_started", "claude", name, solo=True))
        todos = [{"text": "Fix the flaky timeout test", "status": "in_progress"}]
        working = [
            event("todos_replaced", "claude", name, todos=todos),
            event("turn_started", "claude", name),
        ]
        daemon.post(*([event("session_ended", "claude", name)] if number else working))
    daemon.wait_for_record("escalate", member="fay")


def crowd(daemon, teams, members, tasks):
    """The first team has the whole board, and one member in eleven is stalled. Returns the others."""
    names = [(f"member-{number // teams}", f"team-{number % teams}") for number in range(members)]
    events = []
    for number in range(tasks):
        status = ("pending", "in_progress", "completed", "pending")[number % 4]
        blocked_by = [str(number - 3)] if number % 4 == 3 else []
        owner, subject = f"member-{number % (members // teams)}", f"Port module {number} to the new interface"
        events.append(task(str(number), status, owner, "team-0", subject, blocked_by=blocked_by))
    for number, (member, team) in enumerate(names):
        events.append(event("todos_replaced", member, team, todos=[{"text": "Ship it", "status": "pending"}]))
        events.append(event("turn_started", member, team))
        if number % 11 == 0:
            events.append(event("turn_settled", member, team))
    for start in range(0, len(events), 5000):
        daemon.post(*events[start : start + 5000])
    return [name for number, name in enumerate(names) if number % 11]


def thirty_sessions(daemon, folder):
    """Each in a repository of its own. The first six have stopped, each in its way. Gives the limit's end."""
    reset_at = time.time() + 3000
    stops = [
        [("tool_started", {"call": "1", "tool": "Bash"}), ("input_requested", {})],
        [("turn_settled", {"outcome": "rate_limited", "retry_at": reset_at})],
        [("turn_settled", {"ending": "done", "background": 1})],
        [("turn_settled", {"outcome": "fatal", "cause": "billing"})],
        [("turn_settled", {"ending": "done"})],
        [("session_ended", {"outcome": "lost"})],
    ]
    events = []
    for number in range(30):
        (git := folder / f"src/backend-{number}/.git").mkdir(parents=True)
        (git / "HEAD").write_text(f"ref: refs/heads/feature/{number}-x\n")
        place = {"cwd": str(git.parent), "title": f"Job {number}", "pane": f"%{number}"}
        story = [
            ("session_started", {"solo": True, **place}),
            ("turn_started", {"origin": "person"}),
            ("todos_replaced", {"todos": [{"text": f"Do chore-{number}.", "status": "in_progress"}]}),
            ("usage", {"input": 40_000 * (number + 1), "cost": 0.11 * (number + 1), "estimated": True}),
            *(stops[number] if number < len(stops) else ()),
        ]
        events += [event(kind, "claude", f"backend-{number:04}", **fields) for kind, fields in story]
    daemon.post(*events)
    return reset_at


def long_night(daemon):
    """An hour's work, two at a rate limit, and then 2,500 fetches. Gives the time at which it began."""
    start = time.time() - 6 * 3600
    resumed = start + 3 * 3600

    def call(tool, at):
        return [event(kind, call=str(at), tool=tool, at=at) for kind in ("tool_started", "tool_finished")]

    daemon.post(
        event("session_started", at=start),
        event("turn_started", at=start + 1),
        *call("Bash", start + 60),
        event("turn_settled", outcome="rate_limited", at=start + 3600),
        event("turn_started", at=resumed),
        *(each for number in range(2500) for each in call("WebFetch", resumed + 1 + 4 * number)),
        event("turn_settled", ending="done", at=resumed + 10_010),
    )
    return start
