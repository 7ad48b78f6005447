"""Types that several sections of the settings share."""

from pathlib import Path
from typing import Annotated
from urllib.parse import urlsplit

from pydantic import AfterValidator, BaseModel, ConfigDict, HttpUrl


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)


def split_address(address: str) -> tuple[str, int]:
    parts = urlsplit(f"//{address}")
    if not parts.hostname or not parts.port or parts.netloc != address:
        raise ValueError(f"{address!r} is not HOST:PORT, such as 127.0.0.1:7433")
    return parts.hostname, parts.port


def _check_address(address: str) -> str:
    split_address(address)
    return address


def _check_url(url: str) -> str:
    HttpUrl(url)
    return url


def _absolute(path: Path) -> Path:
    try:
        return path.expanduser().absolute()
    except RuntimeError:
        raise ValueError(f"{path} starts with the home of an unknown user") from None


Address = Annotated[str, AfterValidator(_check_address)]
Url = Annotated[str, AfterValidator(_check_url)]
UserPath = Annotated[Path, AfterValidator(_absolute)]
