"""Plain columns. Rich's tables take about a millisecond a row, which is too slow for a large board."""

from collections.abc import Sequence

from rich.cells import cell_len

from agentwatchd.core.names import printable


def columns(rows: Sequence[Sequence[str]]) -> list[str]:
    """The rows as aligned lines, with nothing in them that a terminal would act on."""
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    return [
        "  ".join(
            cell + " " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)
        ).rstrip()
        for row in cells
    ]
