import time
from datetime import datetime

import pytest

from agentwatchd.sessions.errors import ProviderError, classify
from agentwatchd.sessions.resets import reset_time

NOON = datetime.fromisoformat("2027-01-05T12:00Z").timestamp()


@pytest.mark.parametrize(
    ("error", "expected"),
    [
        (ProviderError("API Error: Repeated 529 Overloaded errors.", "server_error"), "failed outage"),
        (ProviderError("API Error: 502 <html>Authentication proxy</html>"), "failed outage"),
        (ProviderError("stream disconnected before completion"), "failed outage"),
        (
            ProviderError("API Error: 400 thinking blocks cannot be modified.", "unknown"),
            "failed bad_request",
        ),
        (ProviderError("Bad tool_use ids", "invalid_request"), "fatal bad_request"),
        (ProviderError(status=429), "rate_limited rate_limit"),
        (ProviderError("You have exhausted your daily quota on this model."), "rate_limited rate_limit"),
        (
            ProviderError("You've hit your weekly limit · resets 5pm", "rate_limit"),
            "rate_limited usage_limit",
        ),
        (ProviderError("You've hit your monthly spend limit", "rate_limit"), "fatal billing"),
        (ProviderError("No more", "insufficient_quota", 429), "fatal billing"),
        (
            ProviderError("Quota exceeded. Check your plan and billing details.", "usageLimitExceeded"),
            "fatal billing",
        ),
        (ProviderError("unexpected status 402 Payment Required"), "fatal billing"),
        (ProviderError(code="ProviderAuthError"), "fatal login"),
        (ProviderError("Prompt is too long", "invalid_request"), "fatal context"),
        (ProviderError(code="contextWindowExceeded"), "fatal context"),
        (ProviderError(code="ContentFilterError"), "fatal refusal"),
        (ProviderError("Model not found: x/y"), "fatal model"),
        (ProviderError("The model `x-9` does not exist", status=404), "fatal model"),
        (ProviderError("The 'x' model is not supported when using Codex", status=400), "fatal model"),
        (ProviderError("prompt token count of 130000 exceeds the limit", status=400), "fatal context"),
        (ProviderError("Your refresh token was already used. Please sign in again."), "fatal login"),
        (ProviderError("503 no authentication backend"), "failed outage"),
        (ProviderError("error sending request for url (https://a.example/oauth/token)"), "failed outage"),
        (ProviderError("getaddrinfo ENOTFOUND oauth2.googleapis.com"), "failed outage"),
        (ProviderError("upstream resets connection"), "failed outage"),
        (
            ProviderError("Authenticated requests get a higher rate limit", status=403),
            "rate_limited rate_limit",
        ),
        (ProviderError("You exceeded your current quota. See ai.google.dev"), "rate_limited rate_limit"),
        (ProviderError("You exceeded your current quota. See platform.openai.com"), "fatal billing"),
        (ProviderError("You're out of extra usage · resets 3pm", "rate_limit"), "rate_limited usage_limit"),
        (ProviderError("You're out of extra usage", "rate_limit"), "fatal billing"),
        (ProviderError("You have reached your specified API usage limits.", status=400), "fatal billing"),
        (ProviderError("余额不足或无可用资源包,请充值。", status=429), "fatal billing"),
    ],
)
def test_classes(error, expected):
    row = classify(error)
    assert f"{row.outcome} {row.cause}" == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("limit · resets 2pm (UTC)", "2027-01-05T14:00Z"),
        ("limit · resets 2pm (Asia/Shanghai)", "2027-01-06T14:00+08:00"),
        ("resets 14:30 (Europe/Oslo)", "2027-01-05T14:30+01:00"),
        ("resets 12am (UTC)", "2027-01-06T00:00Z"),
        ("resets 9:30am (America/Denver)", "2027-01-05T09:30-07:00"),
        ("resets Jul 27 at 9pm (Europe/Oslo)", "2027-07-27T21:00+02:00"),
        ("resets Jan 9, 5pm (UTC)", "2027-01-09T17:00Z"),
        ("try again at Feb 3rd, 2027 6:04 AM (UTC).", "2027-02-03T06:04Z"),
        ("Please try again in 1m20s.", "2027-01-05T12:01:20Z"),
        ("try again in 2 days 3 hours 1 minute", "2027-01-07T15:01Z"),
        ("Your quota will reset after 3h2m1s.", "2027-01-05T15:02:01Z"),
        ("resets 11:55am (UTC)", None),
        ("resets 2pm (Mars/Olympus)", None),
        ("resets Feb 31 at 2pm", None),
        ("retry 3 of 10", None),
        ("resets in 1 month", None),
    ],
)
def test_reset_times(text, expected):
    assert reset_time(text, NOON) == (expected and datetime.fromisoformat(expected).timestamp())


def test_a_time_without_a_zone_is_this_machines():
    found = datetime.fromtimestamp(reset_time("or try again at 6:04 AM.", NOON))
    assert (found.hour, found.minute) == (6, 4)


def test_a_time_in_utc_is_not_this_machines(monkeypatch, request):
    request.addfinalizer(time.tzset)
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "Asia/Tokyo")
        time.tzset()
        assert reset_time("try again at 14:00 UTC", NOON) == NOON + 7200
