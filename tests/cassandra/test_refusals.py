"""A bad file is refused with its line and the cause."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import steadygrad as sg
from support import ROOT

LINES = [
    "discount: 0.9",
    "values: reward",
    "states: a b c",
    "actions: x y",
    "observations: u v",
    "start: uniform",
    "T: * identity",
    "O: * uniform",
    "R: * : * : * : * 1",
]


def with_line(number, text):
    return "\n".join([*LINES[: number - 1], text, *LINES[number:]])


@pytest.mark.parametrize(
    ("number", "text", "cause"),
    [
        (1, "My model", "found 'My'. A comment starts with #"),
        (1, "discount: 1.5", "from 0 to 1"),
        (1, "discount: 0,9", "found '0,9'"),
        (2, "values: profit", "reward or cost"),
        (2, "discount: 0.9", "second 'discount'"),
        (2, "Values: reward", "found 'Values'"),
        (3, "states: 0", "no states"),
        (3, "states: 2.5", "'2.5' is not a name"),
        (3, "states: a, b", "'a,' is not a name"),
        (3, "states: a b a", "'a' is listed twice"),
        (4, "actions: x reset", "'reset' is a reserved word"),
        (6, "start: 2", "needs 3 probabilities"),
        (6, "start: 0.5 0.5 0.5", "sum to 1.5"),
        (6, "start: d", "no state 'd'"),
        (6, "start exclude: a b c", "no state is left"),
        (9, "start: a", "Move it above"),
        (9, "OO: x : a : u 1", "found 'OO'"),
        (9, "T: z : a : a 1", "no action 'z'"),
        (9, "T: x : 3 : a 1", "no state '3'"),
        (9, "T: x : -1 : a 1", "no state '-1'"),
        (9, "O: x : a : a 1", "no observation 'a'"),
        (9, "T: x a : a 1", "colon between"),
        (9, "T: x : : a 1", "no index"),
        (9, "T: x : a : a : a 1", "at most 3 indices"),
        (9, "T: x : a : b 0.1", "action 0 (x), state 0 (a) sums to 1.1"),
        (9, "O: y : c 1 1", "O row of action 1 (y), state 2 (c) sums to 2"),
        (9, "T: x : a : a 0.998", "sums to 0.998"),
        (9, "T: * : * : a 0", "sums to 0"),
        (9, "T: x : a 1.5 -0.5 0", "-0.5 is negative"),
        (9, "T: x : a : a -1", "-1 is negative"),
        (9, "T: x : a 1 0", "needs 3 number"),
        (9, "T: x : a 1 0 0 0", "but has 4"),
        (9, "T: x : a : a", "but has 0"),
        (9, "R: x : a : a 1", "needs 2 number"),
        (9, "T: x reset", "T: action : * reset"),
        (9, "O: x identity", "matrix of T"),
        (9, "R: x : a uniform", "of T or O"),
        *[
            (9, f"R: x : a : a : u {word}", f"found '{word}'")
            for word in ("1/3", "inf", "nan", "1e999", "1_0")
        ],
    ],
)
def test_the_line_and_cause_are_named(load_text, number, text, cause):
    with pytest.raises(sg.ModelError, match=rf"model\.POMDP, line {number}: .*{re.escape(cause)}"):
        load_text(with_line(number, text))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("# nothing\n", "empty"),
        (with_line(2, ""), "line 7: the header has no 'values:'"),
        (with_line(5, ""), "line 8: an O entry needs an 'observations:' line"),
        (with_line(7, "T: x identity"), r"no entry gives the T row of action 1 \(y\), state 0"),
        (with_line(7, "T: * # rows\n1 0 0\n0 1 0\n0 O 1"), "line 10: expected a number, found 'O'"),
        (with_line(1, "").encode("utf-16"), "UTF-8"),
        ("values: cost states: 2 actions: 1 T: 0 identity R: 0 : 0 : 0 : 1 5", "at most 3 indices"),
    ],
)
def test_faults_of_the_whole_file(load_text, text, message):
    with pytest.raises(sg.ModelError, match=message):
        load_text(text)


def test_what_is_not_a_file(tmp_path):
    for path, cause in [(tmp_path / "absent", "absent: cannot read"), (tmp_path, "cannot read"), (3, "path")]:
        with pytest.raises(sg.ModelError, match=cause):
            sg.load(path)


WORDS = re.findall(r"[^\s:]+|:|\n", re.sub("#.*", "", (ROOT / "examples/maintenance.pomdp").read_text()))
STRAYS = ["", ":", "*", "-", "0", "1e308", "9" * 5000, "²", "uniform", "reset", "T:", "R:", "start", "worn"]


@settings(max_examples=300)
@given(st.dictionaries(st.integers(0, len(WORDS) - 1), st.sampled_from(STRAYS), min_size=1, max_size=2))
def test_a_damaged_file_loads_or_names_a_line(load_text, damage):
    try:
        outcome = repr(load_text(" ".join(damage.get(place, word) for place, word in enumerate(WORDS))))
    except sg.ModelError as error:
        outcome = str(error)
    assert re.match(r"<POMDP: 4 states|.*, line \d+: ", outcome)
