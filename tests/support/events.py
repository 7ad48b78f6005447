"""Events as a sender would write them."""


def event(kind, /, member="ana", team="t", **fields):
    return {"type": kind, "team": team, **({"member": member} if member else {}), **fields}


def task(task_id="1", status="in_progress", owner="ana", team="t", subject="Write the parser", **fields):
    whole = {"id": task_id, "subject": subject, "status": status, "owner": owner, **fields}
    return event("task_updated", None, team, task=whole)


def stalled(member="ana", team="t"):
    """A member that ends its turn with a task open."""
    return [
        task(f"task-of-{member}", owner=member, team=team),
        event("turn_started", member, team),
        event("turn_settled", member, team),
    ]


def storm(start, member="ana", team="t", **fields):
    return [event("step", member, team, at=start + number / 10, **fields) for number in range(31)]


def fatal(member="ana"):
    return [event("turn_started", member), event("turn_settled", member, outcome="fatal")]
