"""What a model call costs, where its host does not say. The list is the one that genai-prices ships."""

import re
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from functools import cache, lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

from agentwatchd.sessions.observations import Usage

_PERIOD = 1800  # Seconds. A price changes on a date, or at a time of day such as 16:30.
_DOTTED_VERSION = re.compile(r"(?<=\d)\.(?=\d)")
_TRIMMINGS = re.compile(r"\[\w+\]$|@[\w-]+$")  # As in `claude-opus-4-6[1m]`, and Vertex's `@20250929`.
_BEDROCK = re.compile(r"(?:^|\.)(?:anthropic|amazon|meta|mistral|openai|qwen|deepseek)\.")


class _Rates(NamedTuple):
    """Dollars for a million tokens, in a call whose whole input is more than `above` tokens."""

    above: int
    input: float
    output: float
    cache_read: float
    cache_write: float
    cache_write_1h: float


def estimate(usage: Usage) -> float | None:
    """In US dollars, at the price of the call's time; None for a model with no known price."""
    whole_input = usage.input + usage.cache_read + usage.cache_write
    if not (whole_input or usage.output):  # As a request that failed. It must not make a total unknown.
        return 0.0
    period = int((time.time() if usage.at is None else usage.at) // _PERIOD)
    rates = next((each for each in _tiers(usage.model[:200], period) if whole_input > each.above), None)
    if rates is None:
        return None
    for_an_hour = min(usage.cache_write_1h, usage.cache_write)
    return (
        usage.input * rates.input
        + usage.output * rates.output
        + usage.cache_read * rates.cache_read
        + (usage.cache_write - for_an_hour) * rates.cache_write
        + for_an_hour * rates.cache_write_1h
    ) / 1e6


@cache
def preload() -> threading.Thread:
    """The thread that loads the list, started once. Call it when a session begins, before its first usage."""
    thread = threading.Thread(target=_load, name="prices", daemon=True)
    thread.start()
    return thread


def _load() -> None:
    # Some installers leave no bytecode, and compiling the list here would stop every thread for a second.
    if (package := find_spec("genai_prices")) and package.cached and not Path(package.cached).exists():
        folders = package.submodule_search_locations or ()
        subprocess.run([sys.executable, "-I", "-m", "compileall", "-q", *folders], capture_output=True)
    _listed("gpt-5")


@lru_cache(maxsize=256)
def _tiers(model: str, period: int) -> list[_Rates]:
    """The highest first. The library's own sum takes a hundred times as long as `estimate`'s."""
    if (listed := _listed(model)) is None:
        return []
    prices = listed.get_prices(datetime.fromtimestamp(min(max(period * _PERIOD, 0), 2**34), UTC))
    if prices.input_mtok is None and prices.__dict__:  # It is not billed by the token.
        return []
    write = _or(prices.cache_write_mtok, prices.input_mtok)
    columns = (
        prices.input_mtok,
        prices.output_mtok,
        _or(prices.cache_read_mtok, prices.input_mtok),
        write,
        _or(prices.cache_write_1h_mtok, write),
    )
    starts = {-1, *(tier.start for price in columns for tier in getattr(price, "tiers", ()))}
    return [_Rates(above, *(_rate(price, above) for price in columns)) for above in sorted(starts)[::-1]]


def _or(price: object, otherwise: object) -> Any:
    return otherwise if price is None else price


def _rate(price: Any, above: int) -> float:
    reached = [tier.price for tier in getattr(price, "tiers", ()) if tier.start <= above]
    return float(reached[-1] if reached else getattr(price, "base", price) or 0)


@lru_cache(maxsize=256)
def _listed(model: str) -> Any:
    from genai_prices import Usage as Tokens  # 8 MB, which a daemon without sessions does not need.
    from genai_prices import calc_price

    for provider, name in _spellings(model):
        with suppress(LookupError):
            return calc_price(Tokens(), name, provider_id=provider).model
    return None


def _spellings(model: str) -> Iterator[tuple[str | None, str]]:
    """A provider and its name for the model, the most exact first. The last leave it to the model's maker."""
    model = _TRIMMINGS.sub("", model.strip().lower())
    provider, _, rest = model.partition("/")
    name = model.rpartition("/")[2]
    if provider in ("ollama", "lmstudio", "llama.cpp", "local"):  # Its maker's price is not what it costs.
        return
    if rest:
        yield provider, rest
    if _BEDROCK.search(name):
        yield "aws", name
    if name.startswith("claude"):  # Copilot and others write `claude-sonnet-4.5`.
        name = _DOTTED_VERSION.sub("-", name)
    yield None, name
