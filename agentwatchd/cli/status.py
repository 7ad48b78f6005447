"""`status`."""

from agentwatchd.cli.api import Api
from agentwatchd.cli.common import ConfigOption, JsonOption, print_json
from agentwatchd.config import load_settings


def status(config: ConfigOption = None, json: JsonOption = False) -> None:
    """Show every member: its state, what holds a nudge back, and what happens next."""
    overview = Api(load_settings(config)).get("/v1/teams")
    if json:
        print_json(overview)
        return
    rows = [("MEMBER", "STATE", "HOLD", "NEXT")]
    for member in (member for team in overview["teams"] for member in team["members"]):
        coming = "{action} ({reason}) at {at}".format(**member["next"]) if member["next"] else "-"
        rows.append((f"{member['team']}/{member['member']}", member["state"], member["hold"] or "-", coming))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(map(str.ljust, row, widths)).rstrip())
