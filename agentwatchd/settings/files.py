"""The files that settings are in, or name."""

from pathlib import Path

from agentwatchd.errors import UserError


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
