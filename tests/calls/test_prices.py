import socket
import subprocess
import sys
from datetime import UTC, datetime

import genai_prices
import pytest

from agentwatchd.sessions import prices
from agentwatchd.sessions.observations import Usage

AT = datetime(2026, 6, 1, 12, tzinfo=UTC)


def cost(model, *counts, at=AT):
    return prices.estimate(Usage(model, *(counts or (1000, 100)), at=at.timestamp()))


@pytest.mark.parametrize(
    "model", ["claude-opus-4-6", "claude-sonnet-4-5", "gpt-5.4", "gpt-4", "gemini-2.5-pro", "deepseek-chat"]
)
@pytest.mark.parametrize("cached", [0, 196_000, 196_001, 900_000])
@pytest.mark.parametrize("at", [AT, datetime(2025, 6, 1, 20, tzinfo=UTC)])
def test_it_agrees_with_the_library_in_every_tier_and_at_any_time(model, cached, at):
    tokens = genai_prices.Usage(
        input_tokens=1000 + cached + 3000,
        output_tokens=200,
        cache_read_tokens=cached,
        cache_write_tokens=3000,
        cache_write_1h_tokens=500,
    )
    expected = genai_prices.calc_price(tokens, model, genai_request_timestamp=at).total_price
    assert cost(model, 1000, 200, cached, 3000, 500, at=at) == pytest.approx(float(expected))


def test_a_cache_write_for_an_hour_costs_twice_the_input():
    assert cost("claude-opus-4-6", 0, 0, 0, 1000, 1000) == pytest.approx(2 * cost("claude-opus-4-6", 1000))
    assert cost("claude-opus-4-6", 0, 0, 0, 1000, 0) == pytest.approx(1.25 * cost("claude-opus-4-6", 1000))


@pytest.mark.parametrize(
    "model",
    [
        "claude-sonnet-4-5-20250929",
        "claude-sonnet-4-5[1m]",
        "Claude-Sonnet-4.5",
        "anthropic/claude-sonnet-4-5",
        "github-copilot/claude-sonnet-4.5",
        "openrouter/anthropic/claude-sonnet-4.5",
        "claude-sonnet-4-5@20250929",
        "global.anthropic.claude-sonnet-4-5-20250929-v1:0",
    ],
)
def test_a_providers_spelling_finds_the_model(model):
    assert cost(model) == pytest.approx((1000 * 3 + 100 * 15) / 1e6)


@pytest.mark.parametrize(
    "model", ["home-made", "", "/", "claude-unheard-of", "ollama/deepseek-chat", "x" * 10**6], ids=len
)
def test_a_model_without_a_price_costs_nothing_known(model):
    assert cost(model) is None
    assert cost(model, 0, 0) == 0


def test_nothing_is_fetched(monkeypatch):
    monkeypatch.delattr(socket, "socket")
    prices.preload().join()
    assert cost("gpt-5-mini") > 0


def test_a_daemon_without_sessions_does_not_load_the_list():
    code = "import sys, agentwatchd.sessions.tracker; sys.exit('genai_prices' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
