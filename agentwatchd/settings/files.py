"""The files that settings are in, or name."""

from os.path import lexists  # Unlike Path.exists, it never raises.
from pathlib import Path

import platformdirs
from platformdirs.unix import Unix

from agentwatchd.errors import UserError

_NAME = "agentwatchd"
_STATE = ("journal.db", "host.token", "operator.token", "connected")


def usual_config_file() -> Path:
    """The one in ~/.config, on macOS too, unless there is one in ~/Library, where 0.1.0 read it."""
    native = platformdirs.user_config_path(_NAME) / f"{_NAME}.toml"
    return native if lexists(native) else Unix(_NAME).user_config_path / native.name


def usual_state_dir() -> Path:
    """The one in ~/.local/state, on macOS too, unless 0.1.0 left state in ~/Library, which hooks name."""
    native = platformdirs.user_state_path(_NAME)
    return native if any(lexists(native / name) for name in _STATE) else Unix(_NAME).user_state_path


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise UserError(f"{path}: line {line} is not UTF-8; save the file as UTF-8") from None


def connected_file(state_dir: Path, host: str) -> Path:
    """The record that `connect` leaves for the daemon."""
    return state_dir / "connected" / f"{host}.json"
