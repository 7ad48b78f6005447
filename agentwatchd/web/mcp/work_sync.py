"""The status and report tools."""

import hmac

from pydantic import Field

from agentwatchd.core.model.decisions import Accept, Refuse
from agentwatchd.core.model.events import MAX_LIST, Report, ReportState
from agentwatchd.core.model.names import Label, Text
from agentwatchd.core.model.state import Member
from agentwatchd.core.model.times import format_duration
from agentwatchd.core.present.messages import REPORT_TOOL, STATUS_TOOL
from agentwatchd.core.rules.reports import REFUSALS
from agentwatchd.core.world import World
from agentwatchd.daemon.lifecycle import Daemon
from agentwatchd.journal.transaction import Transaction
from agentwatchd.sessions.adapter import Json
from agentwatchd.web.mcp.tool import MAX_ITEMS, Arguments, Caller, Tool, you_are

_ASK_AGAIN = f"Call {STATUS_TOOL} again, and report with the agendaFingerprint and reportToken that it gives."


class ReportArguments(Arguments):
    state: ReportState
    agenda_fingerprint: Label = Field(description=f"From {STATUS_TOOL}.")
    report_token: Label = Field(description=f"From {STATUS_TOOL}.")
    task_ids: list[Text] = Field(
        [], max_length=MAX_LIST, description="The agenda's tasks that this is about."
    )
    note: Text = Field("", description="Required when blocked: on what? A person will read it.")
    lease_ttl_ms: float = Field(0, description="How long you need, from 1 to 60 minutes.")


def _token(key: bytes, member: Member, expires: str) -> str:
    signed = "\0".join(("report", member.team.key, member.key, member.agenda.fingerprint, expires))
    return f"{expires}.{hmac.new(key, signed.encode(), 'sha256').hexdigest()[:32]}"


def _is_valid(token: str, key: bytes, member: Member, now: float) -> bool:
    expires = token.partition(".")[0]
    return hmac.compare_digest(token.encode(), _token(key, member, expires).encode()) and int(expires) >= now


async def status(daemon: Daemon, caller: Caller, _arguments: Arguments) -> Json:
    def look(world: World, now: float) -> Json:
        member = caller.own_member(world)
        expires = str(int(now + member.team.policy.report_token_ttl) + 1)
        return {
            "teamName": member.team.name,
            "memberName": member.name,
            "state": member.state(now),
            "agenda": member.agenda.entries(member.team.board.tasks, MAX_ITEMS),
            "agendaSize": member.agenda.size,
            "agendaFingerprint": member.agenda.fingerprint,
            "reportToken": _token(daemon.key, member, expires),
            "message": f"This call is no report. Call {REPORT_TOOL} with this fingerprint and token.",
        }

    return await daemon.engine.read(look)


async def report(daemon: Daemon, caller: Caller, arguments: ReportArguments) -> Json:
    def submit(tx: Transaction) -> Json:
        member, failed_check = caller.member(tx.world), None
        if caller.claims_other_than(member):
            failed_check = "identity_mismatch"
        elif not _is_valid(arguments.report_token, daemon.key, member, tx.now):
            failed_check = "invalid_report_token"
        event = Report(
            team=member.team.name,
            member=member.name,
            state=arguments.state,
            note=arguments.note or None,
            fingerprint=arguments.agenda_fingerprint,
            task_ids=arguments.task_ids,
            lease=arguments.lease_ttl_ms / 1000 or None,
            failed_check=failed_check,
        )
        (verdict,) = tx.ingest([event]).decisions
        if isinstance(verdict, Refuse):
            advice = REFUSALS[verdict.reason].advice.format(ask_again=_ASK_AGAIN, you_are=you_are(member))
            return {"accepted": False, "code": verdict.reason, "message": advice}
        assert isinstance(verdict, Accept)
        return {"accepted": True, "code": "accepted", "message": _after(verdict)}

    return await daemon.engine.transact(submit)


def _after(accepted: Accept) -> str:
    length = format_duration(accepted.until - accepted.at)
    return {
        "still_working": f"Go on with the work now. You need not report again for {length}.",
        "blocked": "Your note is recorded for a person to see. Do what you can without it, or end your turn.",
        "caught_up": "Nothing is left for you. End your turn.",
    }[accepted.state]


TOOLS = [
    Tool(
        STATUS_TOOL,
        "Your agenda, and what a report needs.",
        "Get your agenda from the supervisor, with the fingerprint and token that a report needs.",
        Arguments,
        status,
        read_only=True,
    ),
    Tool(
        REPORT_TOOL,
        "Report to the supervisor. Blocked needs a note.",
        f"Tell the supervisor whether you are still working, blocked or caught up. Call {STATUS_TOOL} first.",
        ReportArguments,
        report,
    ),
]
