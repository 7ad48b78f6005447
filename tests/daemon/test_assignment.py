"""Which member a host's session becomes."""

import pytest

from agentwatchd.config import Config
from agentwatchd.daemon.lifecycle import running
from agentwatchd.errors import Conflict
from agentwatchd.sessions.observations import Ended, Interrupted, Todos
from agentwatchd.sessions.updates import Report, Sighting
from agentwatchd.web.binding import BindRequest, bind

pytestmark = pytest.mark.anyio


def settings(tmp_path, **values):
    return Config(state_dir=tmp_path, alerts={"desktop": False}, **values)


async def see(daemon, session, cwd="/src/My shop", seen=(), **fields):
    await daemon.hosts.trackers["gemini"].apply([Report(Sighting(session, cwd=cwd, **fields), seen)])
    return await daemon.engine.read(lambda world, _: world.member_of_session(session))


async def bind_to(daemon, member, **wish):
    return await daemon.engine.transact(lambda tx: bind(tx, BindRequest(team="shop", member=member, **wish)))


async def test_each_root_is_a_team_of_one_and_its_subagents_belong_to_it(tmp_path):
    async with running(settings(tmp_path)) as daemon:
        first, second = await see(daemon, "a"), await see(daemon, "b")
        assert await see(daemon, "kid", parent="a") is first
    assert first.team.name != second.team.name
    assert first.team.name.startswith("My-shop-")
    assert first.root_id == "a"


async def test_configuration_seats_a_session_but_displaces_none(tmp_path):
    members = {"ana": {"cwd": "/src", "lead": True}, "bo": {"cwd": "/src/web"}}
    async with running(settings(tmp_path, teams={"shop": {"members": members}})) as daemon:
        seated = [await see(daemon, session, "/src/web/ui") for session in "abc"]
        assert (await see(daemon, "elsewhere", "/src2")).team.solo
        await see(daemon, "a", seen=[Ended()])
        successor = await see(daemon, "d", "/src/web")
    assert [(member.name, member.lead) for member in seated[:2]] == [("bo", False), ("ana", True)]
    assert seated[2].team.solo
    assert successor is seated[0]


async def test_binding_moves_a_running_session_with_its_todos_and_holds(tmp_path):
    async with running(settings(tmp_path)) as daemon:
        former = await see(daemon, "a", seen=[Todos([("Ship", "pending")]), Interrupted()])
        await see(daemon, "b", "/other")
        assert await bind_to(daemon, "ana", cwd="/src") == {"session": "a"}
        with pytest.raises(Conflict, match="already has the live session a"):
            await bind_to(daemon, "ana", session="b")
        assert await bind_to(daemon, "bo", session="unseen") == {"session": None}
    async with running(settings(tmp_path)) as daemon:
        member = await see(daemon, "a")
        assert (await see(daemon, "unseen", "/anywhere")).name == "bo"
    assert (member.name, member.agenda.size, member.root.interrupted) == ("ana", 1, True)
    assert not former.active
