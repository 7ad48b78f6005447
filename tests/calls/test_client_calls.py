from contextlib import suppress
from types import SimpleNamespace

from agentwatchd.client.session import Client


async def test_the_python_client_tells_the_same_facts_as_a_hosts_adapter():
    client, sent = Client("shop", "ana", url="http://unused.invalid", token="unused"), []
    client._link = SimpleNamespace(send=sent.append)
    for n in range(2):
        with suppress(OSError):
            async with client.tool("bash", {"command": "ssh staging", "description": f"Try {n}"}):
                raise OSError(f"denied after 0.{n}s")
    for name, arguments in ("bash", "sleep 10; ci"), ("write_file", {"path": "a.py"}):
        async with client.tool(name, arguments):
            pass
    async with client.tool("next_job") as call:
        call.waits = True
    first, second, *rest = (event for event in sent if event.type == "tool_finished")
    assert first.digest and first.failure and first.action
    assert (first.digest, first.failure, first.action) == (second.digest, second.failure, second.action)
    assert [(event.kind, event.digest) for event in rest] == [
        ("wait", None),
        ("change", None),
        ("wait", None),
    ]
