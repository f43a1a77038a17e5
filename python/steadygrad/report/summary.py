"""What a result shows, laid out as text or as HTML."""

import html
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

ROWS_SHOWN = 20
#: A table is only cut where that leaves out enough to be worth a line that says so.
ROWS_SHOWN_WHOLE = 24


@dataclass(frozen=True)
class Summary:
    """A title, a few facts, a table and notes.

    Attributes:
        columns: heading to values, all of one length. Floats are rounded for display; text is shown as it is.
        row_name: the label of a row, by its index. It is called only for the rows shown.
    """

    title: str
    facts: Mapping[str, str] = field(default_factory=dict)
    columns: Mapping[str, Sequence[Any] | NDArray[Any]] = field(default_factory=dict)
    row_name: Callable[[int], str] = str
    notes: Sequence[str] = ()

    def text(self) -> str:
        """Aligned lines for a terminal."""
        table, remarks = self._table()
        blocks = [
            [printable(self.title), *_aligned([list(fact) for fact in self.facts.items()], right=False)],
            _aligned(table, right=True),
            list(map(printable, remarks)),
        ]
        return "\n\n".join("\n".join(block) for block in blocks if block)

    def html(self) -> str:
        """Tables for a notebook."""
        table, remarks = self._table()
        parts = [_tag("p", _tag("strong", _escaped(self.title)))]
        if self.facts:
            parts.append(_tag("table", "".join(_html_row(fact, "td") for fact in self.facts.items())))
        if table:
            body = "".join(_html_row(row, "td") for row in table[1:])
            parts.append(_tag("table", _tag("thead", _html_row(table[0], "th")) + _tag("tbody", body)))
        parts += [_tag("p", _escaped(remark)) for remark in remarks]
        # The classes stop a notebook from typesetting a name that holds dollar signs.
        return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'

    def rows_shown(self) -> tuple[list[int], list[str]]:
        """The indices of the rows to show, and a remark if any are left out."""
        heading, first = next(iter(self.columns.items()))
        if len(first) <= ROWS_SHOWN_WHOLE:
            return list(range(len(first))), []
        values = np.asarray(first)
        if values.dtype.kind in "fiu":
            rows = np.argsort(-np.abs(values.astype(float)), kind="stable")[:ROWS_SHOWN].tolist()
            which = f"The {ROWS_SHOWN} rows largest in {heading}"
        else:
            rows, which = list(range(ROWS_SHOWN)), f"The first {ROWS_SHOWN} rows"
        return rows, [f"{which} are shown; {len(first) - ROWS_SHOWN:,} more are left out."]

    def _table(self) -> tuple[list[list[str]], list[str]]:
        """The cells to show, headings first; and the remarks that go under them."""
        if not self.columns:
            return [], list(self.notes)
        rows, remarks = self.rows_shown()
        cells = [
            [self.row_name(row), *(_cell(column[row]) for column in self.columns.values())] for row in rows
        ]
        return [["", *self.columns], *cells], [*remarks, *self.notes]


def _cell(value: Any) -> str:
    return f"{value:z.6g}" if isinstance(value, float | np.floating) else str(value)


def printable(text: str) -> str:
    """Control characters as escapes, so that a name can neither break a line nor steer the terminal."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)


def _width(text: str) -> int:
    wide = sum(unicodedata.east_asian_width(letter) in "WF" for letter in text)
    return len(text) + wide - sum(unicodedata.combining(letter) > 0 for letter in text)


def _aligned(rows: list[list[str]], right: bool) -> list[str]:
    """Lines whose first column is flush left, and the others flush right if `right`."""
    rows = [list(map(printable, row)) for row in rows]
    widths = [max(map(_width, column)) for column in zip(*rows, strict=True)]

    def padded(index: int, cell: str) -> str:
        gap = " " * (widths[index] - _width(cell))
        return gap + cell if right and index else cell + gap

    return ["".join(f"  {padded(*cell)}" for cell in enumerate(row)).rstrip() for row in rows]


def _escaped(text: str) -> str:
    return html.escape(printable(text))


def _tag(name: str, content: str) -> str:
    return f"<{name}>{content}</{name}>"


def _html_row(cells: Sequence[str], tag: str) -> str:
    name, *values = map(_escaped, cells)
    return _tag("tr", _tag("th", name) + "".join(_tag(tag, value) for value in values))
