"""Drives real hosts against a scripted model, with nothing but loopback to talk to.

    from tests.hosts.harness.script import Call, Shell, Todos, by_prompt, steps
    from tests.hosts.harness.waiting import wait_for

    def test_example(sandbox, model, opencode):
        model.script = by_prompt({
            "start": steps(Todos({"Write it": "pending"}), Shell("echo hi"), "Stopping early."),
            "agentwatchd": steps(
                Call("member_work_sync_status"),  # a tool is found by the end of its name
                lambda request: Call("member_work_sync_report", note=request.results[-1]),
                "Reported.",
            ),
        })
        sandbox.run("agentwatchd", "connect", "opencode")  # add the daemon's variables to sandbox.env first
        server = opencode.serve()
        server.prompt(server.new_session(), "start")
        wait_for(lambda: any("agentwatchd" in request.prompt for request in model.requests))

        terminal = opencode.terminal()
        terminal.submit("start")
        terminal.wait_for("Stopping early.")

The fixtures are `sandbox`, `model` and one driver per host. A script is any callable from a `Request` to a
reply (see script.py). A failing test shows the model's requests, each process's output and each screen.
"""
