"""What one row of a transcript says that a model call used."""

from typing import NamedTuple

from pydantic import AwareDatetime, BaseModel, ValidationError

from agentwatchd.core.model.events import Count
from agentwatchd.sessions import observations as seen


class UsageRow(NamedTuple):
    """A reply takes a row for each of its blocks. They share `message`, and the last has its final counts."""

    message: str
    at: float
    is_final: bool  # Its stream had ended, so later rows only repeat the counts.
    usage: seen.Usage


class _CacheWrites(BaseModel):
    ephemeral_1h_input_tokens: Count | None = None


class _Tokens(BaseModel):
    input_tokens: Count | None = None
    output_tokens: Count | None = None
    cache_read_input_tokens: Count | None = None
    cache_creation_input_tokens: Count | None = None
    cache_creation: _CacheWrites | None = None


class _Message(BaseModel):
    id: str
    model: str
    stop_reason: str | None = None
    usage: _Tokens


class _Row(BaseModel):
    timestamp: AwareDatetime
    message: _Message


def usage_row(row: object) -> UsageRow | None:
    """None for any row but a model's reply. The program writes its own errors as replies of `<synthetic>`."""
    try:
        found = _Row.model_validate(row)
    except ValidationError:
        return None
    message, tokens = found.message, found.message.usage
    if message.model == "<synthetic>":
        return None
    usage = seen.Usage(
        message.model,
        input=tokens.input_tokens or 0,
        output=tokens.output_tokens or 0,
        cache_read=tokens.cache_read_input_tokens or 0,
        cache_write=tokens.cache_creation_input_tokens or 0,
        cache_write_1h=(tokens.cache_creation and tokens.cache_creation.ephemeral_1h_input_tokens) or 0,
    )
    return UsageRow(message.id, found.timestamp.timestamp(), message.stop_reason is not None, usage)
