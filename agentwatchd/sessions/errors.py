"""One table for the errors of every host and provider. Their text is read here and goes no further."""

import re
from typing import Literal, NamedTuple

Outcome = Literal["failed", "rate_limited", "fatal"]
_READ = 4000  # Characters. An error can quote a whole request.
_STATUS = re.compile(
    r'(?:^(?=\d+ )|API Error:? ?\(?|status(?: code)?"?:? ?|HTTP |"code": ?)([45]\d\d)\b', re.IGNORECASE
)


class ProviderError(NamedTuple):
    """Whichever of these the host gives."""

    text: str = ""
    code: str = ""
    status: int | None = None
    retry_at: float | None = None


class ErrorClass(NamedTuple):
    cause: str
    outcome: Outcome
    signs: str = ""  # A pattern for the code or the text. A dot stands for a space, `_` or nothing.
    statuses: tuple[int, ...] = ()


# The first row that matches decides. Spent money comes first, since providers code it as a rate limit.
CLASSES = (
    ErrorClass(
        "billing",
        "fatal",
        "billing.error|credit.balance|spend(ing)?.(limit|cap)|insufficient.(quota|credit|balance|funds)"
        r"|extra.usage.is.required|out.of.credit|quota.exceeded\..check.your.plan|budget.exceeded"
        "|no.payment.method|requires.more.credits|余额不足|specified.api.usage.limit"
        r"|(out.of.(usage.credit|extra.usage)|org\Ws.monthly.usage.limit)(?!.*reset)"
        r"|exceeded.your.current.quota.*platform\.openai",  # Google has the same words for a rate limit.
        (402,),
    ),
    ErrorClass("usage_limit", "rate_limited", r"usage.limit|hit.your.(\w+.)?limit|\bresets (\w+ )?\d"),
    ErrorClass(
        "context",
        "fatal",
        "context.(window|overflow|limit|length)|(prompt|input).is.too.long"
        "|(input|prompt).token.count.*exceeds|request.too.large",
        (413,),
    ),
    ErrorClass(
        "refusal",
        "fatal",
        r"(usage|cyber|bio|misalignment|content).policy|^policy\b|content.filter|\brefusal|hook.denied"
        "|too.many.denials|safeguards.flagged",
    ),
    # These two often name a login, as in the address that could not be reached.
    ErrorClass("rate_limit", "rate_limited", "rate.limit|too.many.requests", (429,)),
    ErrorClass("outage", "failed", r"error.sending.request|\be(conn[ra]|notfound|timedout|ai_again)"),
    ErrorClass(
        "login",
        "fatal",
        r"authenticat|authoriz|oauth|auth.error|api.key.not.valid|invalid.api.key|run./login"
        "|sign.in.again|organization.has.been.disabled",
        (401, 403),
    ),
    ErrorClass(
        "model",
        "fatal",
        "model.not.found|issue.with.the.selected.model|model.is.not.supported"
        r"|model.\S+.does.not.exist|models/\S+.is.not.found",
    ),
    ErrorClass("rate_limit", "rate_limited", "quota|resource.exhausted"),
    ErrorClass("bad_request", "fatal", r"^(invalid|bad).request\b"),
    ErrorClass("bad_request", "failed", statuses=(400,)),
)
_OUTAGE = ErrorClass("outage", "failed")
_PATTERNS = [
    re.compile(re.sub(r"(?<!\\)\.(?!\*)", "[ _-]?", row.signs) or "(?!)", re.IGNORECASE) for row in CLASSES
]


def classify(error: ProviderError) -> ErrorClass:
    text = error.text[:_READ]
    status = error.status or (int(found[1]) if (found := _STATUS.search(text)) else None)
    if status and status >= 500:  # A gateway's page may hold any word at all.
        return _OUTAGE
    said = f"{error.code} {text}"
    rows = zip(CLASSES, _PATTERNS, strict=True)
    return next((row for row, signs in rows if status in row.statuses or signs.search(said)), _OUTAGE)
