"""The manual's reference tables say what the code does."""

import re
from pathlib import Path
from typing import get_args

import pytest

from agentwatchd.core.model import decisions, events
from agentwatchd.web.mcp.server import TOOLS
from agentwatchd.web.mcp.tool import Arguments
from tests.metrics.scraping import families

ROOT = Path(__file__).parents[2]


def table(page, heading):
    """The rows of the first table under the heading, by their first cell."""
    section = (ROOT / "docs" / page).read_text(encoding="utf-8").split(f"# {heading}\n")[1]
    lines = re.search(r"(?:^\|.*\n)+", section, re.MULTILINE)[0].splitlines()[2:]
    rows = [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines]
    return {first.strip("`*"): rest for first, *rest in rows}


def listed(cell):
    """Each name, and whether it is marked as required."""
    return {name: bool(bold) for bold, name in re.findall(r"(\*\*)?`(\w+)`", cell)}


def fields(model, shared=()):
    own = {name: field for name, field in model.__pydantic_fields__.items() if name not in {"type", *shared}}
    return {field.alias or name: field.is_required() for name, field in own.items()}


def by_type(union):
    return {model.__pydantic_fields__["type"].default: model for model in get_args(union)}


def test_metrics(start_daemon):
    served = {
        family.name + "_total" * (family.type == "counter"): (
            family.type,
            set(family.samples[0].labels) - {"le"},
        )
        for family in families(start_daemon())
        if not family.name.startswith("process_")
    }
    rows = table("metrics.md", "Reference")
    assert {name: (kind, set(listed(labels))) for name, (kind, labels, _) in rows.items()} == served


def test_alert_rules():
    rules = (ROOT / "deploy/prometheus/alerts.yml").read_text()
    shipped = dict(re.findall(r"alert: (\w+).*?severity: (\w+)", rules, re.DOTALL))
    assert {name: row[0] for name, row in table("metrics.md", "Alert rules").items()} == shipped


def test_endpoints(start_daemon):
    served = {
        f"{method.upper()} {path}": next(iter(each["security"][0])).removesuffix("Token")
        if each["security"]
        else "none"
        for path, operations in start_daemon().get("/openapi.json")["paths"].items()
        for method, each in operations.items()
    }
    assert {request: row[0] for request, row in table("api.md", "Endpoints").items()} == served


def test_events():
    common = table("api.md", "Common fields")
    assert set(common) == {"type", *events.TeamEvent.__pydantic_fields__}
    rows = {}
    for kind in ("Board", "Runtime", "Feed", "Operator"):
        rows |= table("api.md", f"{kind} events")
    in_code = {name: fields(model, common) for name, model in by_type(events.Event).items()}
    assert {name: listed(row[0]) for name, row in rows.items()} == in_code
    assert set(table("api.md", "Operator events")) == set(by_type(events.OperatorEvent))


@pytest.mark.parametrize("model", [events.Task, events.Review, events.Todo])
def test_objects_in_events(model):
    assert listed(table("api.md", "Objects in board events")[model.__name__.lower()][0]) == fields(model)


def test_decisions():
    shared = decisions.Fact.__pydantic_fields__
    in_code = {name: set(fields(model, shared)) for name, model in by_type(decisions.Decision).items()}
    assert {name: set(listed(row[0])) for name, row in table("api.md", "Decisions").items()} == in_code


def test_tools():
    in_code = {name: fields(tool.arguments, Arguments.__pydantic_fields__) for name, tool in TOOLS.items()}
    assert {name: listed(row[0]) for name, row in table("api.md", "MCP tools").items()} == in_code
