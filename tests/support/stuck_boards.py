"""For each kind of snag, a board on which tasks 1 and 2 have it."""

from tests.support.events import event, task

ONLINE = event("session_started")
UNREVIEWED = {"id": "r", "state": "requested"}
CASES = {
    "cycle": [task("1", blocked_by=["2"]), task("2", blocked_by=["1"]), task("3", blocked_by=["1"])],
    "unowned": [
        task("1", "pending", None),
        task("2", "pending", None),
        task("3", "pending", None, blocked_by=["1"]),
    ],
    "holder_absent": [
        event("member_joined", "bo"),
        event("member_left", "bo"),
        task("1", owner="bo"),
        task("2", "completed", review=UNREVIEWED | {"reviewer": "nobody"}),
    ],
    "no_reviewer": [task("1", "completed", review=UNREVIEWED), task("2", "completed", review=UNREVIEWED)],
    "broken_dependency": [task("1", blocked_by=["gone"]), task("2", blocked_by=["gone"])],
    "needs_user": [task("1", needs_clarification="user"), task("2", needs_clarification="user")],
}
