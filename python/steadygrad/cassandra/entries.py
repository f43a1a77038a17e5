"""T, O and R entries, read into tables."""

import math
from collections.abc import Iterable

from .header import Header
from .source import LARGEST, Source, Statement, quoted, words_of
from .table import Table

#: No probability is negative, so these values can mark a row that one of the format's words fills.
IDENTITY, RESET = -1.0, -2.0

# For each word, the entries that it may follow: a letter and a number of indices.
_FOLLOWS = {"uniform": {("T", 1), ("T", 2), ("O", 1), ("O", 2)}, "identity": {("T", 1)}, "reset": {("T", 2)}}
_USAGE = {
    "uniform": "a row or a matrix of T or O",
    "identity": "a whole matrix of T, as in 'T: action identity'",
    "reset": "a row of T, as in 'T: action : * reset'",
}


def read_entries(source: Source, header: Header, statements: Iterable[Statement]) -> dict[str, Table]:
    """The tables by letter. An MDP has no O, and its R has no axis of observations."""
    move = (header.actions, header.states, header.states)
    tables = {"T": Table("T", move), "R": Table("R", move)}
    if header.observations is not None:
        tables["O"] = Table("O", (header.actions, header.states, header.observations))
        tables["R"] = Table("R", (*move, header.observations))
    for keyword, body, offset in statements:
        if (table := tables.get(keyword)) is None:
            raise source.error(offset, _misplaced(keyword))
        if not _read_single(table, body, offset):
            _read_entry(source, table, body, offset)
    return tables


def _misplaced(keyword: str) -> str:
    if keyword == "O":
        return "an O entry needs an 'observations:' line in the header. Without one, the file is an MDP."
    return f"'{keyword.split()[0]}' comes after a T, O or R entry. Move it above them."


def _read_single(table: Table, body: str, offset: int) -> bool:
    """Read the commonest form quickly: every index, then one number. False leaves it to `_read_entry`."""
    *fields, tail = body.split(":")
    try:
        last, number = tail.split(None, 1)
        indices = [axis[field.strip()] for axis, field in zip(table.axes, [*fields, last], strict=True)]
        value = float(number)
    except ValueError, KeyError:
        return False
    if not (-LARGEST if table.letter == "R" else 0) <= value <= LARGEST or "_" in number:
        return False
    table.write(offset, indices, value)
    return True


def _read_entry(source: Source, table: Table, body: str, offset: int) -> None:
    names, words = _indices_and_values(source, table, body, offset)
    if len(names) > len(table.shape):
        cause = f"{table.letter} takes at most {len(table.shape)} indices here, but has {len(names)}."
        raise source.error(offset, f"{cause} They are {' : '.join(axis.noun for axis in table.axes)}.")
    indices = [axis.find(source, offset, name) for axis, name in zip(table.axes, names, strict=False)]
    if len(words) == 1 and (word := words[0]) in _FOLLOWS:
        if (table.letter, len(indices)) not in _FOLLOWS[word]:
            raise source.error(offset, f"'{word}' can stand only for {_USAGE[word]}.", word)
        table.write(offset, indices, {"identity": IDENTITY, "reset": RESET}.get(word, 1 / table.shape[-1]))
        return
    values = source.numbers(offset, words, signed=table.letter == "R")
    if not _fits(table, names, words):
        rest = table.axes[len(indices) :]
        needed = " x ".join(f"{axis.size:,}" for axis in rest) or "1"
        each = f", by {' and '.join(axis.noun for axis in rest)}," if rest else ""
        entry = quoted(f"{table.letter}: {' : '.join(names)}")
        raise source.error(offset, f"{entry} needs {needed} number(s){each} but has {len(values):,}.")
    if len(indices) == len(table.shape):
        table.write(offset, indices, values[0])
    else:
        table.write_block(offset, indices, values)


def _indices_and_values(source: Source, table: Table, body: str, offset: int) -> tuple[list[str], list[str]]:
    *fields, tail = map(words_of, body.split(":"))
    for field in fields:
        if len(field) > 1:
            raise source.unknown_keyword(offset, field[-1])
    if not all(fields) or not tail:
        raise source.error(offset, f"this {table.letter} entry has a colon with no index or value after it.")
    names = [field[0] for field in fields]
    # The word after the last colon is an index, unless the entry only adds up with it as the first value.
    as_index = "." not in tail[0] and _fits(table, [*names, tail[0]], tail[1:])
    as_value = _fits(table, names, tail) or (len(names) >= len(table.shape) and len(tail) == 1)
    if not names or as_index or not as_value:
        names, tail = [*names, tail[0]], tail[1:]
    # An MDP's observation is the state entered, so a fourth index that agrees with it adds nothing.
    if table.letter == "R" and len(table.shape) == 3 and names[3:] in (["*"], names[2:3]):
        names = names[:3]
    return names, tail


def _fits(table: Table, names: list[str], words: list[str]) -> bool:
    if len(words) == 1 and words[0] in _FOLLOWS:
        return len(names) < len(table.shape)
    return len(names) <= len(table.shape) and len(words) == math.prod(table.shape[len(names) :])
