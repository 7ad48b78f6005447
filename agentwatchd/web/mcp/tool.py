"""What a tool is, and who is calling it."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel, ConfigDict, Field
from pydantic.alias_generators import to_camel

from agentwatchd.core.lookup import find_member
from agentwatchd.core.model.names import Label, name_key, quoted
from agentwatchd.core.model.state import Member
from agentwatchd.core.world import World
from agentwatchd.daemon.lifecycle import Daemon
from agentwatchd.errors import UserError
from agentwatchd.sessions.adapter import Json

MAX_ITEMS = 100  # In one answer. More would only fill the agent's context.


class Arguments(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, coerce_numbers_to_str=True, allow_inf_nan=False)

    team_name: Label = Field("", description="As in the supervisor's message. Often not needed.")
    member_name: Label = Field("", description="Your own name in that team. Often not needed.")


@dataclass(frozen=True)
class Caller:
    session: str | None  # Where the host identifies the caller.
    named: Arguments

    def member(self, world: World) -> Member:
        """Who the host says it is; failing that, who it says it is."""
        if identified := world.member_of_session(self.session or ""):
            return identified
        if not (self.named.team_name and self.named.member_name):
            raise UserError("your host did not say who you are: pass teamName and memberName")
        return find_member(world, self.named.team_name, self.named.member_name)

    def claims_other_than(self, member: Member) -> bool:
        team, name = name_key(self.named.team_name), name_key(self.named.member_name)
        return team not in ("", member.team.key) or name not in ("", member.key)

    def own_member(self, world: World) -> Member:
        member = self.member(world)
        if self.claims_other_than(member):
            raise UserError(f"identity_mismatch: {you_are(member)}")
        return member


def you_are(member: Member) -> str:
    return f"you are {quoted(member.name)} of team {quoted(member.team.name)}, and can act only for yourself."


@dataclass(frozen=True)
class Tool:
    name: str
    brief: str
    description: str
    arguments: type[Arguments]
    run: Callable[[Daemon, Caller, Any], Awaitable[Json]]
    read_only: bool = False
