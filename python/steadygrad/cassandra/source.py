"""A file's text, cut into statements, with errors that name the line."""

import os
import re
from collections.abc import Iterator

import numpy as np

from .. import arguments, limits
from ..arguments import Floats
from ..errors import ModelError

#: A keyword, the text from its colon to the next keyword, and the keyword's offset in the file.
type Statement = tuple[str, str, int]

#: The engine takes no reward larger than this, so that sums of squares stay finite.
LARGEST = 1e100

_KEYWORD = re.compile(
    r"(?<![\w-])([TOR]|discount|values|states|actions|observations|start(?:\s+(?:in|ex)clude)?)\s*:"
)
_COMMENT = re.compile(r"#[^\n]*")
_LONE_SIGN = re.compile(r"(?<!\S)([+-])\s+")
_NUMBER = re.compile(r"[+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][+-]?\d+)?")


class Source:
    """The text of a file, without its comments."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = arguments.path("path", path)
        try:
            self.text = _COMMENT.sub("", self._read())
        except OSError as error:
            raise ModelError(f"{self.path}: cannot read the file: {error.strerror}.") from None
        if "\0" in self.text:
            raise self.error(self.text.index("\0"), "found a NUL byte. Save the model as plain UTF-8 text.")

    def _read(self) -> str:
        what, pieces, size = f"bytes in {self.path}", [], 0
        limits.check_size(what, os.stat(self.path).st_size, limits.FILE_BYTES)
        with open(self.path, encoding="utf-8-sig", errors="replace") as file:
            while piece := file.read(1 << 20):  # a pipe has no size to ask for
                pieces.append(piece)
                limits.check_size(what, size := size + len(piece), limits.FILE_BYTES)
        return "".join(pieces)

    def statements(self) -> Iterator[Statement]:
        """Lines mean nothing in this format: a statement runs from one keyword to the next."""
        text, keywords = self.text, _KEYWORD.finditer(self.text)
        current = next(keywords, None)
        if stray := text[: current and current.start()].replace(":", " : ").split(None, 1):
            cause = f"expected a line such as 'discount: 0.95', found {quoted(stray[0])}."
            raise self.error(0, f"{cause} A comment starts with #.", stray[0])
        while current:
            following = next(keywords, None)
            yield current[1], text[current.end() : following and following.start()], current.start()
            current = following

    def error(self, offset: int | None, cause: str, word: str | None = None) -> ModelError:
        """An error at `offset`, or at the first `word` from there on, or about the whole file."""
        if offset is None:
            return ModelError(f"{self.path}: {cause}")
        if word and (
            found := re.compile(rf"(?<![^\s:]){re.escape(word[:80])}(?![\w.-])").search(self.text, offset)
        ):
            offset = found.start()
        line = self.text.count("\n", 0, offset) + 1
        return ModelError(f"{self.path}, line {line}: {cause}")

    def unknown_keyword(self, offset: int, word: str) -> ModelError:
        """The error for a word that has a colon after it, but is neither a keyword nor an index."""
        cause = (
            f"expected T, O, R or a header keyword before ':', found {quoted(word)}. Other kinds of entry "
            "are not part of this format; within an entry, put a colon between each two indices."
        )
        found = re.compile(rf"(?<=\s){re.escape(word)}\s*:").search(self.text, offset)
        return self.error(found.start() if found else offset, cause)

    def check_size(self, offset: int | None, what: str, size: float, limit: int) -> None:
        """Refuse a size that is over its limit, naming the line."""
        try:
            limits.check_size(what, size, limit)
        except ModelError as error:
            raise self.error(offset, str(error)) from None

    def numbers(self, offset: int, words: list[str], signed: bool = True) -> Floats:
        """Finite numbers; unless `signed`, they are probabilities and must not be negative."""
        try:
            values = np.fromiter(map(float, words), np.float64, len(words))
            in_range = (values >= (-LARGEST if signed else 0)) & (values <= LARGEST)
            if in_range.all() and "_" not in "".join(words):
                return values
        except ValueError:
            pass
        for word in words:
            if not (_NUMBER.fullmatch(word) and abs(float(word)) <= LARGEST):
                cause = f"Write decimals such as -0.25, up to {LARGEST} in size, with only spaces between."
                raise self.error(offset, f"expected a number, found {quoted(word)}. {cause}", word)
        word = next(word for word in words if float(word) < 0)
        raise self.error(offset, f"the probability {word} is negative. Give a number from 0 to 1.", word)


def words_of(text: str) -> list[str]:
    """Split at white space, keeping a sign with its number."""
    return (_LONE_SIGN.sub(r"\1", text) if "-" in text or "+" in text else text).split()


def quoted(word: str) -> str:
    """A word from the file, short enough for a message."""
    return repr(word if len(word) <= 60 else f"{word[:57]}...")
