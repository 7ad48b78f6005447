"""`audit` over what the real hosts write today."""

import json
import time

from tests.hosts.harness.dialects import OUTPUT_TOKENS
from tests.hosts.harness.script import Call, HttpError, Shell, by_prompt, steps
from tests.hosts.harness.waiting import wait_for

ANNOUNCES = "Step one is done. Now I will do step two."
LOOP = steps(*[Shell("date +%T")] * 13, "The clock works.")


def audit_once(sandbox, condition):
    def found():
        result = json.loads(sandbox.run("agentwatchd", "audit", "--json").output)
        return result if condition(result) else time.sleep(1)

    return wait_for(found, "the transcript to show it")


def check(result, model, sandbox):
    assert (result["sessions"], result["unreadable_rows"], result["skipped_files"]) == (1, 0, 0)
    [halt] = result["halts"]
    assert (halt["reason"], halt["project"]) == ("repetition", str(sandbox.project))
    assert halt["evidence"]["subagent"]
    answered = [request for request in model.requests if not isinstance(request.reply, HttpError)]
    assert result["spend"]["output"] == len(answered) * OUTPUT_TOKENS


def test_claudes_stall_error_and_looping_subagent(sandbox, model, claude):
    delegate = Call("Agent", description="Look", prompt="Watch the clock", subagent_type="general-purpose")
    work = by_prompt(
        {
            "Begin": steps(Shell("true"), ANNOUNCES),
            "Delegate": steps(delegate, "It is started."),
            "Watch the clock": LOOP,
            "Break": HttpError(400, "Your credit balance is too low"),
        }
    )

    def script(request):
        is_woken = request.mentions("<task-notification>") and not request.mentions("Break")
        return "All is finished." if is_woken else work

    model.script = script
    terminal = claude.terminal()
    for prompt, reply in ("Begin", ANNOUNCES), ("Delegate", "All is finished."), ("Break", "balance"):
        terminal.submit(prompt)
        terminal.wait_for(reply)
    result = audit_once(sandbox, lambda result: result["alerts"])
    check(result, model, sandbox)
    assert [(stall["reason"], bool(stall["until"])) for stall in result["stalls"]] == [
        ("announced_work", True)
    ]
    assert [alert["reason"] for alert in result["alerts"]] == ["host_error"]


def test_codexs_stall_error_and_looping_subagent(sandbox, model, codex):
    def wait(request):
        return Call("wait_agent", targets=[request.result_json()["agent_id"]])

    work = {
        "Begin": steps(Shell("true"), ANNOUNCES),
        "Delegate": steps(
            Call("spawn_agent", message="Watch the clock", fork_context=True), wait, "All is finished."
        ),
        "Watch the clock": LOOP,
        "Break": HttpError(500),
    }
    model.script = by_prompt(work, "All is finished.")
    terminal = codex.terminal()
    for prompt, reply in ("Begin", ANNOUNCES), ("Delegate", "All is finished."), ("Break", "■"):
        terminal.submit(prompt)
        terminal.wait_for(reply)
    result = audit_once(sandbox, lambda result: len(result["stalls"]) > 1)
    check(result, model, sandbox)
    assert [stall["reason"] for stall in result["stalls"]] == ["announced_work", "resume_after_error"]
