"""What an operator's keep-going, a model call's usage, a check and a job's end do to a member."""

from agentwatchd.core.model import decisions as de
from agentwatchd.core.model import events as ev
from agentwatchd.core.model.spend import Spend
from agentwatchd.core.model.state import Budgets, CheckRun, Job, Member
from agentwatchd.core.rules.jobs import NEWS


def start(member: Member, terms: ev.JobTerms | None, now: float) -> None:
    """None ends the job."""
    member.job, member.check = Job(now, now + terms.duration, terms) if terms else None, None
    restart_meter(member)
    if terms:  # The day's limit stays.
        member.budgets = Budgets(sent_at=member.budgets.sent_at)


def restart_meter(member: Member) -> None:
    member.metered, member.spend_news = Spend(), []


def count_usage(member: Member, usage: ev.Usage) -> None:
    spent = Spend(
        usage.input,
        usage.output,
        usage.cache_read,
        usage.cache_write,
        cost=usage.cost or 0,
        estimated=usage.estimated,
        unpriced=usage.cost is None,
    )
    totals = [member.spend, member.metered]
    if session := member.sessions.get(usage.session or member.root_id or ""):
        session.usage_cursor = usage.cursor or session.usage_cursor
        totals += [
            member.sessions[each].spend for each in {session.id, session.top} if each in member.sessions
        ]
    for total in totals:
        total.add(spent)


def record(member: Member, decision: de.Check | de.Checked | de.News) -> None:
    match decision:
        case de.Check():
            member.checks += 1
            member.check = CheckRun(decision.id)
        case de.Checked() if member.check and member.check.id == decision.id:
            member.check = CheckRun(
                decision.id, decision.outcome, decision.at, decision.exit_code, decision.seconds
            )
        case de.News():
            if decision.reason in ("no_price", "spend_warning", "job_time_up"):
                member.spend_news.append(decision.reason)
            if member.root and not member.root.turn_open and decision.reason != "spend_warning":
                member.root.told = True
            if NEWS[decision.reason].ends_job:
                member.job = None
                if decision.reason in ("job_done", "job_idle"):  # Pushed, it never idled for this to lapse.
                    member.holds.attended = False
                if member.check and member.check.state != "unstartable":  # That is not mended by this.
                    member.check = CheckRun(member.check.id, "told")
