"""The real OpenCode behind a connection that loses a reply, and with a subagent."""

import asyncio
import threading
import time
from contextlib import contextmanager, suppress

from tests.hosts.harness.script import Call, Hang, Todos, by_prompt, steps
from tests.hosts.harness.waiting import PATIENCE, wait_for
from tests.support.daemon import QUICK, DaemonProcess, free_port

NUDGE = "[agentwatchd "
GOING_ON = "Now I will write the parser."
OPEN = Todos({"Write the parser": "pending"})


@contextmanager
def losing_replies_to_prompts(port):
    """A proxy to that port. Yields its own, and the list of prompts that it passed on."""
    prompts, own_port, loop = [], free_port(), asyncio.new_event_loop()

    async def relay(from_daemon, to_daemon):
        from_host, to_host = await asyncio.open_connection("127.0.0.1", port)
        prompted = False

        async def replies():
            while (data := await from_host.read(65536)) and not prompted:
                to_daemon.write(data)
            to_daemon.close()

        back = asyncio.create_task(replies())
        with suppress(ConnectionError):
            while data := await from_daemon.read(65536):
                if b"/prompt_async" in data:
                    prompted = True
                    prompts.append(data)
                to_host.write(data)
        back.cancel()
        to_host.close()

    loop.run_until_complete(asyncio.start_server(relay, "127.0.0.1", own_port))
    threading.Thread(target=loop.run_forever, daemon=True).start()
    try:
        yield own_port, prompts
    finally:
        loop.call_soon_threadsafe(loop.stop)


def test_a_nudge_whose_reply_is_lost_is_looked_up_and_not_sent_again(sandbox, model, opencode):
    model.script = by_prompt({NUDGE: "Noted.", "stall": steps(OPEN, GOING_ON)})
    server = opencode.serve(port=(port := free_port()))
    with losing_replies_to_prompts(port) as (proxy, prompts):
        config = {"policy": QUICK, "hosts": {"opencode": {"url": f"http://127.0.0.1:{proxy}"}}}
        with DaemonProcess(sandbox.root / "daemon", config, sandbox.env) as daemon:
            wait_for(lambda: daemon.get("/v1/hosts")["hosts"]["opencode"]["feed_up"], "the feed")
            server.prompt(server.new_session(), "stall")
            assert daemon.wait_for_record("delivery", PATIENCE)["outcome"] == "delivered"
            assert "delivery_failed" in daemon.log()
    assert len(prompts) == 1


def test_a_subagents_work_holds_its_parent_and_the_nudge_goes_to_the_parent(sandbox, model, opencode):
    delegate = Call("task", description="Look", prompt="child job", subagent_type="general")
    model.script = by_prompt(
        {NUDGE: "Noted.", "child job": (hang := Hang()), "stall": steps(OPEN, delegate, GOING_ON)}
    )
    with DaemonProcess(sandbox.root / "daemon", {"policy": QUICK}, sandbox.env) as daemon:
        sandbox.run("agentwatchd", "connect", "opencode", "--yes")
        server = opencode.serve()
        server.get("/session/status")
        wait_for(lambda: daemon.get("/v1/hosts")["hosts"]["opencode"]["feed_up"], "the plugin")
        server.prompt(parent := server.new_session(), "stall")
        daemon.wait_for_record("session_started", PATIENCE, parent=parent)
        time.sleep(1)
        assert [(each["hold"], each["nudges"]["total"]) for each in daemon.members()] == [("busy", 0)]
        hang.release()
        assert model.wait_for(lambda request: NUDGE in request.prompt).session == parent
        assert sandbox.run("agentwatchd", "doctor", "opencode").returncode == 0
