"""The whole configuration, the hosts' tables included: finding it, and errors that name the key."""

import os
import tomllib
from difflib import get_close_matches
from pathlib import Path
from typing import Any, get_args

from pydantic import BaseModel, Field, ValidationError, create_model
from pydantic_core import ErrorDetails
from pydantic_settings import SettingsError

from agentwatchd.errors import UserError, field_path
from agentwatchd.hosts.catalog import HOSTS, TRAITS
from agentwatchd.settings import Settings
from agentwatchd.settings.files import read_text, usual_config_file
from agentwatchd.settings.values import Section

_TABLES: dict[str, Any] = {
    name: (spec.settings, Field(default_factory=spec.settings))
    for name, spec in HOSTS.items()
    if spec.settings
}
HostTables = create_model("HostTables", __base__=Section, **_TABLES)


class Config(Settings):
    host_traits = TRAITS
    hosts: HostTables = Field(default_factory=HostTables)


def config_file(path: Path | None = None) -> Path | None:
    """The one given, else `AGENTWATCHD_CONFIG`, else the user's own if there is one."""
    if named := path or os.environ.get("AGENTWATCHD_CONFIG"):
        return Path(named).absolute()
    usual = usual_config_file()
    return usual if usual.exists() else None


def load_settings(path: Path | None = None) -> Config:
    path = config_file(path)
    try:
        values = tomllib.loads(read_text(path)) if path else {}
        if private := [key for key in values if key.startswith("_")]:  # Those would steer pydantic-settings.
            raise UserError(f"{path}: {private[0]}: unknown key")
        return Config(**values)
    except tomllib.TOMLDecodeError as error:
        raise UserError(f"{path}: {error}") from None
    except SettingsError as error:
        raise UserError(
            f"an AGENTWATCHD_ variable that holds a list or a table must be JSON: {error}"
        ) from None
    except ValidationError as error:
        raise UserError("\n".join(_explain(problem, path) for problem in error.errors())) from None


def _explain(problem: ErrorDetails, path: Path | None) -> str:
    location = problem["loc"]
    variable = "AGENTWATCHD_" + "__".join(map(str, location)).upper()
    message = problem["msg"].removeprefix("Value error, ")
    if problem["type"] == "extra_forbidden":
        close = get_close_matches(str(location[-1]), _keys_at(location[:-1]), n=1)
        message = "unknown key" + (f"; did you mean {close[0]}?" if close else "")
    if variable in os.environ or path is None:
        return f"{variable}: {message}"
    return f"{path}: {field_path(location)}: {message}"


def _keys_at(location: tuple[str | int, ...]) -> list[str]:
    kind: Any = Config
    for part in location:
        is_table = isinstance(kind, type) and issubclass(kind, BaseModel)
        kind = kind.model_fields[part].annotation if is_table else get_args(kind)[-1]
    return list(getattr(kind, "model_fields", ()))
