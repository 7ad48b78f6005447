from tests.reliability.crashes import crash


def test_random_kills_lose_no_event_and_repeat_no_nudge(tmp_path):
    assert crash(tmp_path, 10).startswith("10 kills")
