"""A seeded mix of steps, tools, turns and task changes, at a pace that trips no breaker."""

import itertools
import json
import random
import time
from dataclasses import dataclass

from tests.support.events import event, task


@dataclass
class Fleet:
    teams: int = 100
    members: int = 10  # In each team, as are the tasks.
    tasks: int = 100
    with_ids: bool = False
    finished: int = 0  # Further tasks in each team.

    def seats(self):
        return [(f"team-{team}", number) for team in range(self.teams) for number in range(self.members)]

    def set_up(self):
        for team, number in self.seats():
            yield event("member_joined", f"m{number}", team, lead=number == 0)
            yield event("session_started", f"m{number}", team)
        for team, task_id in itertools.product(range(self.teams), range(self.tasks + self.finished)):
            yield self._task(f"team-{team}", task_id, "pending" if task_id < self.tasks else "completed")

    def _task(self, team, task_id, status):
        waits = {"blocked_by": [str(task_id - 1)]} if task_id % 5 == 4 else {}
        subject = f"Make part {task_id} of the parser handle nested quotes"
        return task(str(task_id), status, f"m{task_id % self.members}", team, subject, **waits)

    def streams(self, count, seed=1):
        """That many endless streams. A member's events are all in one, so they arrive in order."""
        seats, chance = self.seats(), random.Random(seed)
        return [self._mix(seats[first::count], chance) for first in range(min(count, len(seats)))]

    def _mix(self, seats, chance):
        lives = [self._life(team, number, chance) for team, number in seats]
        while True:
            each = next(chance.choice(lives))
            yield each | {"id": f"{chance.getrandbits(96):024x}"} if self.with_ids else each

    def _life(self, team, number, chance):
        name, clock = f"m{number}", itertools.count(int(time.time()), 3)
        own = range(number, self.tasks, self.members) or range(self.tasks)
        while True:
            task_id = chance.choice(own)
            yield event("turn_started", name, team, at=next(clock))
            yield self._task(team, task_id, "in_progress")
            for _ in range(chance.randint(1, 12)):
                call = {
                    "call": f"call_{chance.getrandbits(48):x}",
                    "tool": chance.choice(["bash", "read", "edit"]),
                }
                yield event("step", name, team, at=next(clock))
                yield event("tool_started", name, team, at=next(clock), **call)
                yield event(
                    "tool_finished", name, team, at=next(clock), digest=f"{chance.getrandbits(96):x}", **call
                )
            yield self._task(team, task_id, chance.choice(["completed", "pending"]))
            yield event("turn_settled", name, team, at=next(clock))


def bodies(events, size, count=None):
    """JSON arrays of `size` events; single objects if that is 1."""
    events = iter(events)
    for _ in itertools.count() if count is None else range(count):
        if not (batch := list(itertools.islice(events, size))):
            return
        yield json.dumps(batch if size > 1 else batch[0]).encode()
