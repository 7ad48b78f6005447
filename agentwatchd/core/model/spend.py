"""Tokens and money, added up."""

import re
from dataclasses import dataclass
from typing import Annotated

from pydantic import BeforeValidator, Field

_SCALES = {"": 1, "k": 10**3, "m": 10**6, "b": 10**9}


@dataclass(slots=True)
class Spend:
    input: int = 0  # Without what was read from or written to the cache.
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0
    cost: float = 0  # In US dollars.
    estimated: bool = False  # Some of the cost is from a price list, not from the host.
    unpriced: bool = False  # Some calls had no price, so the cost is too low.

    @property
    def tokens(self) -> int:
        return self.input + self.output + self.cache_read + self.cache_write

    def add(self, other: "Spend") -> None:
        self.input += other.input
        self.output += other.output
        self.cache_read += other.cache_read
        self.cache_write += other.cache_write
        self.cost += other.cost
        self.estimated |= other.estimated
        self.unpriced |= other.unpriced


def parse_tokens(value: object) -> int:
    """Read `50M`, `800k` or a number."""
    if not (
        found := re.fullmatch(r"(\d{1,15}(?:\.\d+)?) ?([kmb]?)", str(value).strip().lower().replace("_", ""))
    ):
        raise ValueError(f"{value!r} is not a number of tokens such as 800000, 800k or 50M")
    return round(float(found[1]) * _SCALES[found[2]])


TokenCap = Annotated[int, Field(gt=0), BeforeValidator(parse_tokens)]
CostCap = Annotated[float, Field(gt=0, le=1e9, allow_inf_nan=False)]
