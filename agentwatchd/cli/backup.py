"""`backup`."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from agentwatchd.cli.common import ConfigOption, JsonOption, print_json
from agentwatchd.config import config_file, load_settings
from agentwatchd.journal.backup import back_up
from agentwatchd.journal.schema import DATABASE


def backup(
    file: Annotated[Path, typer.Argument(dir_okay=False, help="Where to write it.", show_default=False)],
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Replace the file if it exists.")] = False,
    config: ConfigOption = None,
    json: JsonOption = False,
) -> None:
    """Copy the journal as of one moment, whether or not the daemon is running."""
    state_dir = load_settings(config).state_dir
    last_seq = back_up(state_dir / DATABASE, file, replace=yes)
    others = [path for path in sorted(state_dir.iterdir()) if _is_set_up(path)]
    others += filter(None, [config_file(config)])
    if json:
        size = file.stat().st_size
        print_json({"file": file.absolute(), "bytes": size, "last_seq": last_seq, "not_included": others})
        return
    database = shlex.quote(str(state_dir / DATABASE))
    print(f"Wrote {file} ({file.stat().st_size / 1e6:.1f} MB, up to record {last_seq}).")
    print("To restore it, stop the daemon and run:")
    print(f"  rm -f {database}-wal {database}-shm")
    print(f"  install -m 600 {shlex.quote(str(file.absolute()))} {database}")
    if others:
        print("It holds no token, key or setting. To restore to a new machine, also keep:")
        print(*(f"  {path}" for path in others), sep="\n")


def _is_set_up(path: Path) -> bool:
    """Tokens, the signing key, and the folders that `connect` writes."""
    return path.is_dir() or path.suffix in (".token", ".key")
