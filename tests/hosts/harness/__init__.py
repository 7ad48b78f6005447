"""Drives real hosts against a scripted model, with nothing but loopback to talk to.

    from tests.hosts.harness.script import Call, Shell, Todos, by_prompt, steps

    def test_example(sandbox, model, opencode):
        model.script = by_prompt({
            "start": steps(Todos({"Write it": "pending"}), Shell("echo hi"), "Stopping early."),
            "agentwatchd": steps(
                Call("member_work_sync_status"),  # a tool is found by the end of its name
                lambda request: Call("sync_report", reportToken=request.result_json()["reportToken"]),
                "Reported.",
            ),
        })
        sandbox.run("agentwatchd", "connect", "opencode")  # add the daemon's variables to sandbox.env first
        server = opencode.serve()
        server.prompt(server.new_session(), "start")
        model.wait_for(lambda request: request.reply == "Reported.")

        terminal = opencode.terminal()
        terminal.submit("start")
        terminal.wait_for("Stopping early.")

        assert "Stopping early." in sandbox.run(*opencode.headless("start")).output

The fixtures are `sandbox`, `model` and a driver per host: `opencode`, `claude`, `codex`, `gemini`, `copilot`
and `qwen`.
A script is any callable from a `Request` to a reply (see script.py). An instant model can trip the breaker:
set `model.pace`. A failing test shows the model's requests, each process's output and each screen.
"""
