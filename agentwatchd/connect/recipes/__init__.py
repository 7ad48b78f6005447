"""A module per host, each defining `RECIPE` and imported only when that host is asked for."""

import importlib
import pkgutil

from agentwatchd.connect.recipe import Recipe
from agentwatchd.errors import UserError


def host_name(typed: str) -> str:
    """The name of the host that the user means: `Agent_Teams` is `agent-teams`."""
    known = sorted(module.name.replace("_", "-") for module in pkgutil.iter_modules(__path__))
    name = typed.strip().lower().replace("_", "-")
    if name not in known:
        raise UserError(f"unknown host {typed!r}: choose from {', '.join(known)}")
    return name


def load_recipe(host: str) -> Recipe:
    module = host_name(host).replace("-", "_")
    recipe: Recipe = importlib.import_module(f"{__name__}.{module}").RECIPE
    return recipe
