"""Seeded agents, their hosts, and the people around them."""

import anyio

from agentwatchd.dispatch.channel import Channel, HostBusy, NotSent
from tests.support.events import event, task

NAMES = ("lead", "ana", "bo")
ENDINGS = [{}] * 10 + [
    {"outcome": "interrupted"},
    {"outcome": "fatal"},
    {"outcome": "rate_limited"},
    {"outcome": "failed"},
    {"asked": True},
    {"background": 1},
]


class Agent(Channel):
    """A member, and the host through which it is nudged."""

    endings, idle_ending = ENDINGS, {}

    def __init__(self, run, team, name):
        self.run, self.team, self.name, self.random = run, team, name, run.random
        self.idempotent = self.random.random() < 0.4
        self.can_look_up = self.random.random() < 0.5
        self.stubborn = self.random.random() < 0.4  # It answers each nudge with talk alone.
        self.working = False

    def event(self, kind, /, **fields):
        return event(kind, self.name, self.team, **fields)

    def opening(self):
        host = self.random.choice(["generic", "codex", "opencode"])
        return [
            self.event("member_joined", lead=self.name == "lead", host=host),
            self.event("session_started"),
            self.event("turn_started"),
            task(self.name, owner=self.name, team=self.team),
            self.event("turn_settled"),
        ]

    async def take_turn(self, origin):
        if self.working or not self.run.faults.enabled:
            return
        self.working, tell = True, self.run.tell
        await tell(self.event("turn_started", origin=origin))
        await anyio.sleep(self.random.choice([0.1, 5, 40, 200]))
        if not self.stubborn:
            await self.work()
        ending = self.idle_ending if self.stubborn else self.random.choice(self.endings)
        await tell(self.event("turn_settled", **ending))
        self.working = False

    async def work(self):
        chance, tell = self.random.random, self.run.tell
        if chance() < 0.2:
            await tell(self.event("tool_started", call="c"), self.event("input_requested"))
            await anyio.sleep(self.random.choice([1, 300]))
            await tell(self.event("input_resolved"), self.event("tool_finished", call="c"))
        if chance() < 0.3:
            await tell(self.event("report", state=self.random.choice(["still_working", "blocked"]), note="n"))
        if chance() < 0.3:
            await tell(self._board_change())
        if chance() < 0.05:
            await tell(*[self.event("step", empty=True)] * 12)

    async def be_disturbed(self):
        """Something that a person, the host or a teammate does."""
        if self.random.random() < 0.3:
            return await self.take_turn(self.random.choice(["person", "host", None]))
        first, *later = self.random.choice(self.disturbances())
        await self.run.tell(first)
        await anyio.sleep(self.random.choice([1, 100, 900]))
        return await self.run.tell(*later)

    def disturbances(self):
        until = self.run.wall() + self.random.choice([60, 2000])
        return [
            [self._board_change()],
            [self._board_change()],
            [self.event("paused"), self.event("resumed")],
            [self.event("paused", until=until)],
            [self.event("feed_lost"), self.event("feed_restored")],
            [
                self.event("session_ended", outcome=self.random.choice(["closed", "lost"])),
                self.event("session_started"),
            ],
            [self.event("member_left"), self.event("member_joined", lead=self.name == "lead")],
            [self.event("nudge_requested")],
            [self.event("breaker_reset")],
        ]

    def _board_change(self):
        pick = self.random.choice
        if self.random.random() < 0.1:
            return event("task_deleted", None, self.team, task_id=pick(NAMES))
        review = {
            "id": "r",
            "reviewer": pick(NAMES),
            "state": pick(["requested", "started", "changes_requested", "approved"]),
        }
        extra = pick(
            [{}, {}, {}, {"blocked_by": [pick(NAMES)]}, {"review": review}, {"needs_clarification": "lead"}]
        )
        status = pick(["pending", "in_progress", "completed"])
        return task(pick([*NAMES, "extra"]), status, pick([self.name, self.name, None]), self.team, **extra)

    async def _misbehave(self):
        faults = self.run.faults
        await faults.maybe_crash(0.02)
        if faults.happens(0.05):
            await anyio.sleep(self.random.choice([3, 50, 1000]))

    async def look_up(self, prompt):
        await self._misbehave()
        return prompt.id in self.run.witness.arrived if self.can_look_up else None

    async def prepare(self, prompt):
        if self.run.faults.happens(0.15):  # Things change while the host is being asked.
            self.run.tasks.start_soon(self.be_disturbed)
            await anyio.sleep(1)
        await self._misbehave()
        if self.working and self.can_look_up:
            raise HostBusy

    async def send(self, prompt):
        run = self.run
        run.witness.judge(prompt, run.clock.now())
        if run.faults.happens(0.15):
            raise NotSent("refused")
        await run.faults.maybe_crash(0.02)
        if not run.faults.happens(0.05):  # Otherwise it is lost on the way.
            if prompt.id in run.witness.arrived:
                assert self.idempotent, f"{prompt.id} arrived twice"
            else:
                run.witness.note_arrival(prompt, run.clock.now())
                if self.random.random() < 0.95:
                    run.tasks.start_soon(self.take_turn, "nudge")
            await self._misbehave()
            return
        raise ConnectionError
