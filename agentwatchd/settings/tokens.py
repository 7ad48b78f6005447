"""The daemon's secrets, made on first use and kept in the state directory."""

import os
import secrets
import tempfile
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from agentwatchd.errors import UserError
from agentwatchd.settings.files import read_text
from agentwatchd.settings.sections import Settings


@dataclass(frozen=True)
class Tokens:
    operator: str = field(repr=False)
    host: str = field(repr=False)


def load_tokens(settings: Settings) -> Tokens:
    tokens = Tokens(operator_token(settings), host_token(settings))
    if tokens.operator == tokens.host:
        raise UserError(
            "the operator token and the host token must differ, or an agent could lift its own limits"
        )
    return tokens


def operator_token(settings: Settings, *, create: bool = True) -> str:
    return _token("AGENTWATCHD_TOKEN", settings.token_file, settings.state_dir / "operator.token", create)


def host_token(settings: Settings, *, create: bool = True) -> str:
    return _token(
        "AGENTWATCHD_HOST_TOKEN", settings.host_token_file, settings.state_dir / "host.token", create
    )


def signing_key(settings: Settings) -> bytes:
    """Signs report tokens and keys digests. It never leaves the daemon."""
    return _kept(settings.state_dir / "signing.key", create=True).encode()[:64]


def read_secret(path: Path) -> str:
    if not (secret := read_text(path).strip()):
        raise UserError(f"{path} is empty")
    return secret


def _token(variable: str, file: Path | None, kept: Path, create: bool) -> str:
    token = os.environ.get(variable, "").strip() or (read_secret(file) if file else _kept(kept, create))
    if not (token.isascii() and token.isprintable()):
        raise UserError(f"the token from {variable} or its file must be one line of ASCII")
    return token


def _kept(path: Path, create: bool) -> str:
    if create and not path.exists():
        try:
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            # Linked into place, so that it is never seen half written and a racing maker's wins whole.
            with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft, suppress(FileExistsError):
                print(secrets.token_urlsafe(32), file=draft, flush=True)
                os.fsync(draft.fileno())
                os.link(draft.name, path)
        except OSError as error:
            raise UserError(f"cannot write to the state directory {path.parent}: {error.strerror}") from None
    return read_secret(path)
