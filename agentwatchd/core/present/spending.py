"""Spend, and the job that caps it, as the API, the commands and the dashboard show them."""

from collections.abc import Iterable

from typing_extensions import TypedDict

from agentwatchd.core.model.spend import Spend
from agentwatchd.core.model.state import Member
from agentwatchd.core.model.times import rfc3339
from agentwatchd.core.present.words import spend_in_words


class SpendView(TypedDict):
    input: int
    output: int
    cache_read: int
    cache_write: int
    tokens: int
    cost: float  # In US dollars.
    estimated: bool  # Some of the cost is from a price list.
    unpriced: bool  # Some calls had no price, so the cost is too low.
    text: str


class JobView(TypedDict):
    since: str
    until: str
    check: str | None
    max_cost: float | None
    max_tokens: int | None
    spent: SpendView | None  # Against those caps.


def spend_view(spend: Spend) -> SpendView | None:
    """None where nothing was counted, which may only mean that the host does not tell."""
    if not (spend.tokens or spend.cost):
        return None
    return SpendView(
        input=spend.input,
        output=spend.output,
        cache_read=spend.cache_read,
        cache_write=spend.cache_write,
        tokens=spend.tokens,
        cost=round(spend.cost, 6),
        estimated=spend.estimated,
        unpriced=spend.unpriced,
        text=spend_in_words(spend),
    )


def total(parts: Iterable[Spend]) -> Spend:
    whole = Spend()
    for part in parts:
        whole.add(part)
    return whole


def job_view(member: Member) -> JobView | None:
    if member.job is None:
        return None
    return JobView(
        since=rfc3339(member.job.since),
        until=rfc3339(member.job.until),
        check=member.check_command,
        max_cost=member.max_cost,
        max_tokens=member.max_tokens,
        spent=spend_view(member.metered),
    )
