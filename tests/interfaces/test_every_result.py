"""Every kind of result prints, converts to JSON and plots."""

import json
from functools import partial

import numpy as np
import pytest

import steadygrad as sg
from steadygrad.optimization.history import History

plt = pytest.importorskip("matplotlib.pyplot")

# As mathematics, the names would not parse.
NAMES = {f"{kind}_names": [rf"<b>$\x{kind[0]}$", kind] for kind in ("state", "action", "observation")}
MODEL = sg.POMDP([np.eye(2), np.eye(2)[::-1]], [[0, 1], [3, 0]], [[0.9, 0.1], [0.2, 0.8]], **NAMES)
CHAIN = sg.MarkovChain([[1, 0], [0.5, 0.5]], [0, 1], [[[-1, 1], [0, 0]]])
CALLS = {
    "exact": partial(sg.exact, MODEL),
    "estimate": partial(sg.estimate, MODEL, steps=3),
    "diagnose": partial(sg.diagnose, MODEL, steps=1000),
    "optimize": partial(sg.optimize, MODEL, steps=3),
    "optimize, sampled": partial(sg.optimize, MODEL, method="sampled", steps=1000),
    "path": partial(sg.simulate, MODEL, steps=1),
    "path of a chain": partial(sg.simulate, sg.problems.tandem(4), steps=20),
    "path of vectors": lambda: sg.simulate(sg.problems.linear_gaussian(), steps=1000),
    "path of named vectors": partial(sg.simulate, sg.problems.cart_pole(), steps=20),
    "theorem 1": partial(sg.discounted_identity, MODEL, alpha=0.5),
    "theorem 2": partial(sg.gradient_terms, MODEL, beta=0.5),
    "theorem 3": partial(sg.gradient_limit, MODEL),
    "theorem 4": partial(sg.bias_bound, MODEL, beta=0.5),
    "theorem 4, with no bound": partial(sg.bias_bound, CHAIN, beta=0.5),
}


@pytest.fixture(autouse=True)
def no_figure_stays_open():
    yield
    plt.close("all")


@pytest.mark.parametrize("name", CALLS)
def test_a_result_prints_converts_and_plots(name):
    result = CALLS[name]()
    assert str(result)
    assert "<b>" not in result._repr_html_()
    json.loads(result.to_json(), parse_constant=pytest.fail)
    result.plot().draw_without_rendering()


def test_a_path_is_shown_in_the_models_names_and_drawn_against_time():
    model = sg.explore("up", lambda state, _: [(1, "down" if state == "up" else "up", state == "up")], ["go"])
    path = sg.simulate(model, steps=3)
    rows = [line.split() for line in str(path).splitlines()[-3:]]
    assert rows == [["0", "up", "go", "1"], ["1", "down", "go", "0"], ["2", "up", "go", "1"]]
    drawn = {axes.get_ylabel(): axes.lines[0].get_ydata().tolist() for axes in path.plot().axes}
    assert drawn == {"observation": [0, 1, 0], "action": [0, 0, 0], "reward": [1, 0, 1]}


@pytest.mark.parametrize(("last", "scale"), [(1e4, "linear"), (1e8, "symlog")])
def test_a_long_run_does_not_hide_its_climb(last, scale):
    history = History.of([(steps, 0, 1, 0.1) for steps in (0, 1e3, last)])
    assert history.plot("steps", 1, "1").axes[0].get_xscale() == scale
