"""Agent Teams AI: nothing of the app's is changed. The daemon is only told where its files are."""

from collections.abc import Iterator, Mapping
from typing import Any

from agentwatchd.connect.recipe import Check, Recipe, Site
from agentwatchd.errors import UserError


def details(site: Site) -> dict[str, str]:
    directory = (site.directory or site.home / ".claude").resolve()
    if not (directory / "teams").is_dir():
        raise UserError(f"{directory} has no teams/ in it; name the app's directory with --dir")
    return {"directory": str(directory)}


def advice(_site: Site) -> Iterator[str]:
    yield "Connect the hosts that its members run on too, such as `agentwatchd connect claude`."
    yield "The app has a nudger of its own, so its teams are in shadow mode."
    yield 'To act on one, configure [teams.NAME] mode = "active".'


def checks(_site: Site, live: Mapping[str, Any]) -> Iterator[Check]:
    if "teams" in live:
        yield Check("teams", "ok" if live["teams"] else "warn", f"{live['teams']} active")
    for path, cause in live.get("unreadable", {}).items():
        yield Check(
            "team file", "warn", f"{path}: {cause}", "Mend or remove it; its last good value is in use."
        )


RECIPE = Recipe(
    title="Agent Teams AI",
    changes=lambda _site: (),
    details=details,
    advice=advice,
    checks=checks,
    uses_forwarder=False,
    takes_project=False,
    takes_directory=True,
)
