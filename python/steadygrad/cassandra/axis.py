"""The states, actions or observations of a file, addressed by name or by position."""

import re
from collections import Counter

from ..arguments import Names, label
from .source import Source, quoted

#: The index that `*` stands for.
ALL = -1

_RESERVED = re.compile(
    "discount|values|states|actions|observations|T|O|R|uniform|identity|reward|cost"
    "|start|include|exclude|reset"
)
_NAME = re.compile(r"[^\W\d][\w-]*")
_POSITION = re.compile(r"[0-9]{1,30}")


class Axis(dict[str, int]):
    """Maps a word of the file to its index, and raises KeyError for a word that is none."""

    def __init__(self, noun: str, size: int, names: Names = None) -> None:
        super().__init__((name, index) for index, name in enumerate(names or ()))
        self["*"] = ALL
        self.noun, self.size, self.names = noun, size, names

    def __missing__(self, word: str) -> int:
        if not _POSITION.fullmatch(word) or int(word) >= self.size:
            raise KeyError(word)
        return self.setdefault(word, int(word))

    def find(self, source: Source, offset: int, word: str) -> int:
        """The index of `word`, or an error at its line."""
        try:
            return self[word]
        except KeyError:
            named = f"a name from the '{self.noun}s:' line, " if self.names else ""
            remedy = f"Use {named}a number from 0 to {self.size - 1}, or *."
            raise source.error(offset, f"there is no {self.noun} {quoted(word)}. {remedy}", word) from None

    def describe(self, index: int) -> str:
        """Such as "state 3 (left)"."""
        return f"{self.noun} {index}" + (f" ({label(self.names, index)})" if self.names else "")


def read_axis(source: Source, offset: int, noun: str, words: list[str], limit: int) -> Axis:
    """A header line's count or list of names."""
    counted = len(words) == 1 and _POSITION.fullmatch(words[0])
    size = int(words[0]) if counted else len(words)
    if size == 0:
        raise source.error(offset, f"there are no {noun}s. Give a count of at least 1, or a list of names.")
    source.check_size(offset, f"{noun}s", size, limit)
    if counted or all(word == str(index) for index, word in enumerate(words)):
        return Axis(noun, size)
    for word in words:
        if _RESERVED.fullmatch(word):
            cause = "is a reserved word. Choose another name or, if it starts a line, put a colon after it."
            raise source.error(offset, f"among the {noun}s, {quoted(word)} {cause}", word)
        if not _NAME.fullmatch(word):
            cause = "Give one whole number, or names of letters, digits, _ and - that start with a letter."
            raise source.error(offset, f"among the {noun}s, {quoted(word)} is not a name. {cause}", word)
    axis = Axis(noun, size, tuple(words))
    if len(axis) <= size:
        ((word, _),) = Counter(words).most_common(1)
        raise source.error(offset, f"the {noun} {quoted(word)} is listed twice. Rename one.", word)
    return axis
