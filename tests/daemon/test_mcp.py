import json

import httpx2
import pytest
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from tests.support.events import event, stalled, task
from tests.support.waiting import wait_for

ANA = {"teamName": "T", "memberName": "Ana"}


def report(daemon, status, state="still_working", **changes):
    proof = {key: status[key] for key in ("agendaFingerprint", "reportToken")}
    return daemon.call_tool("member_work_sync_report", ANA | proof | {"state": state} | changes)


@pytest.mark.anyio
async def test_the_official_client_can_report(start_daemon):
    daemon = start_daemon()
    daemon.post(*stalled())
    http = httpx2.AsyncClient(headers={"Authorization": f"Bearer {daemon.host_token}"}, trust_env=False)
    async with http, Client(streamable_http_client(f"{daemon.url}/mcp", http_client=http)) as client:
        names = {tool.name for tool in (await client.list_tools()).tools}
        status = json.loads((await client.call_tool("member_work_sync_status", ANA)).content[0].text)
        proof = {key: status[key] for key in ("agendaFingerprint", "reportToken")}
        answer = await client.call_tool("member_work_sync_report", ANA | proof | {"state": "still_working"})
    assert {"member_work_sync_status", "member_work_sync_report"} <= names
    assert (status["state"], answer.structured_content["accepted"]) == ("needs_sync", True)
    assert daemon.member("t", "ana")["state"] == "still_working"


def test_refusals_come_in_order_and_change_nothing(start_daemon):
    daemon = start_daemon()
    daemon.post(*stalled(), *stalled("bo"))
    status = daemon.call_tool("member_work_sync_status", ANA)
    others = daemon.call_tool("member_work_sync_status", ANA | {"memberName": "bo"})
    assert report(daemon, status, reportToken=others["reportToken"])["code"] == "invalid_report_token"
    assert report(daemon, status, reportToken="é")["code"] == "invalid_report_token"
    assert report(daemon, status, taskIds=["task-of-bo"])["code"] == "foreign_task_id"
    assert report(daemon, status, "caught_up")["code"] == "caught_up_rejected_actionable_items_exist"
    assert report(daemon, status, "blocked", note=" ")["code"] == "blocked_without_evidence"
    assert report(daemon, status, "resting").startswith("state: ")
    daemon.post(task("another"))
    assert report(daemon, status, reportToken="wrong")["code"] == "stale_fingerprint"
    assert daemon.member("t", "ana")["state"] == "needs_sync"
    daemon.post(event("member_left"))
    assert report(daemon, status)["code"] == "member_inactive"


def test_a_token_outlives_a_restart_but_not_its_time(start_daemon):
    daemon = start_daemon()
    daemon.post(*stalled())
    status = daemon.call_tool("member_work_sync_status", ANA)
    daemon.stop()
    daemon.configure({"policy": {"report_token_ttl": "0s"}})
    daemon.start()
    assert report(daemon, status)["accepted"]
    status = daemon.call_tool("member_work_sync_status", ANA)
    wait_for(lambda: report(daemon, status)["code"] == "invalid_report_token")


def test_an_unidentified_caller_must_name_itself(start_daemon):
    assert "pass teamName and memberName" in start_daemon().call_tool("member_work_sync_status")
