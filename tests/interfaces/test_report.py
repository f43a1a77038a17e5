import json
import math
from dataclasses import dataclass, field

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from steadygrad.report import Readable, Summary, with_error
from steadygrad.report.bars import bar_chart


@dataclass(frozen=True, repr=False, eq=False)
class Result(Readable):
    gradient: np.ndarray
    steps: np.int64 = field(default=np.int64(7))
    name: object = field(default=str, metadata={"json": False})
    _cache: object = None

    def summary(self):
        return Summary("Title", {"steps": "7"}, {"gradient": self.gradient}, self.name, ["A note."])


def test_a_short_table_is_whole_and_aligned():
    result = Result(np.array([0.25, -1 / 3]), name=["left", "右"].__getitem__)
    assert str(result) == repr(result)
    assert str(result).split("\n") == [
        "Title",
        "  steps  7",
        "",
        "         gradient",
        "  left       0.25",
        "  右    -0.333333",
        "",
        "A note.",
    ]


def test_a_long_table_names_only_its_largest_rows():
    named = []
    gradient = np.arange(1000.0) * (-1) ** np.arange(1000)
    text = str(Result(gradient, name=lambda row: named.append(row) or "row"))
    assert named == list(range(999, 979, -1))
    assert "980 more are left out" in text


def test_names_stay_text():
    result = Result(np.ones(1), name=lambda row: "<b>$x$\n\x1b")
    assert r"<b>$x$\n\x1b" in str(result)
    assert "&lt;b&gt;$x$" in result._repr_html_()
    assert "<b>" not in result._repr_html_()


def test_json_is_strict_and_holds_the_public_fields():
    text = Result(np.array([[1.5, np.inf], [np.nan, -np.inf]])).to_json()
    assert json.loads(text) == {"gradient": [[1.5, None], [None, None]], "steps": 7}


@pytest.mark.parametrize(
    ("value", "stderr", "text"),
    [
        (1.23456, 0.0123, "1.235 ± 0.012"),
        (1.23456, 0.0999, "1.23 ± 0.10"),
        (-1e-9, 0.5, "0.00 ± 0.50"),
        (1234567.8, 321, "1234568 ± 321"),
        (1.23456e-9, 2.1e-12, "1.2346e-09 ± 2.1e-12"),
        (0.5, 0, "0.5 ± 0"),
        (0.5, math.inf, "0.5 ± inf"),
        (0.5, 1e-30, "0.5 ± 1e-30"),
    ],
)
def test_the_error_sets_the_digits(value, stderr, text):
    assert with_error(value, stderr) == text


@given(st.floats(-1e300, 1e300), st.floats(1e-300, 1e300))
def test_rounding_is_small_beside_the_error(value, stderr):
    shown, error = map(float, with_error(value, stderr).split("±"))
    assert shown == pytest.approx(value, abs=stderr / 10, rel=1e-11)
    assert error == pytest.approx(stderr, rel=0.051, abs=0)


def test_the_figure_shows_the_table_with_names_as_typed(tmp_path):
    plt = pytest.importorskip("matplotlib.pyplot")
    columns = {"gradient": [1.0, -2.0], "95% high": [1.5, math.inf]}
    figure = bar_chart(Summary("Title", {}, columns, [r"<b>$\x$", "b"].__getitem__))
    figure.savefig(tmp_path / "bars.png")  # as mathematics, the first name would not parse
    plt.close(figure)
    (axes,) = figure.axes
    assert [label.get_text() for label in axes.get_yticklabels()] == [r"<b>$\x$", "b"]
    assert [bar.get_width() for bar in axes.patches] == [1, -2]
    assert [line.tolist() for line in axes.collections[0].get_segments()] == [[[0.5, 0], [1.5, 0]]]
    assert [text.get_text().strip() for text in axes.texts] == ["", "?"]
