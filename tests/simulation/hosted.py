"""An agent whose host tells all that an adapter can: endings, causes, subagents, changes and spend."""

import itertools

import anyio

from tests.simulation.cast import Agent

ENDINGS = [{"ending": "announces"}] * 6 + [
    *({"ending": each} for each in ("progress", "done", "offers", "unclear", "needs_person", "degenerate")),
    *({"outcome": "failed", "cause": each} for each in ("outage", "outage", "bad_request")),
    {"outcome": "rate_limited", "cause": "usage_limit"},
    {"outcome": "interrupted"},
]


class HostedAgent(Agent):
    endings, idle_ending = ENDINGS, {"ending": "announces"}

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self._numbers = itertools.count()

    async def work(self):
        await super().work()
        chance, tell = self.random.random, self.run.tell
        if chance() < 0.3:
            await tell(self.event("tool_finished", kind="change", digest=f"edit {next(self._numbers)}"))
        if chance() < 0.3:
            await tell(self.event("usage", input=self.random.choice([1000, 900_000]), cost=0.5))
        if chance() < 0.1:
            await tell(*self._repeats())
        if chance() < 0.3:
            self.run.tasks.start_soon(self._run_subagent)

    def _repeats(self, **fields):
        call = self.event("tool_finished", tool="Bash", digest="same", can_warn=True, **fields)
        return [call] * self.random.choice([10, 14])

    async def _run_subagent(self):
        """It may well outlast its parent's turn."""
        own = {"session": f"subagent {next(self._numbers)}"}
        # In every batch, since a session whose start was lost would be taken for a new root.
        started = self.event("session_started", parent="main", **own)
        await self.run.tell(started, self.event("turn_started", origin="host", **own))
        await anyio.sleep(self.random.choice([5, 300, 900]))
        if self.random.random() < 0.2:
            await self.run.tell(started, *self._repeats(**own))
        await self.run.tell(started, self.event("session_ended", **own))

    def disturbances(self):
        terms = {"duration": self.random.choice([600, 7200]), "max_tokens": 1_000_000}
        return [
            *super().disturbances(),
            [
                self.event("turn_started", origin="person", stops=True),
                self.event("turn_settled", ending="announces"),
            ],
            [self.event("mode_changed", planning=True), self.event("mode_changed", planning=False)],
            [self.event("keep_going", terms=terms)],
        ]
