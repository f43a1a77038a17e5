"""Executors: the same bits as threads, whoever works and whatever happens to them."""

import _thread
import json
import multiprocessing
import os
import signal
import threading
from concurrent.futures import Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor
from dataclasses import replace

import pytest

import steadygrad as sg
from steadygrad.cli import main
from steadygrad.report.progress import Progress
from steadygrad.sampling.cluster import rounds as cluster
from steadygrad.sampling.cluster import shifts
from support import random_pomdp, random_table

MODEL = random_pomdp(0, states=6)
POLICY = random_table(MODEL, 1)
CALLS = [
    {"steps": 400_003, "beta": 0.9},
    {"steps": 300_000},
    {"steps": 100_000, "beta": 0.999, "baseline": False, "chains": 1},
    {"steps": 500_000, "rtol": 0.01, "beta": 0.5},
]
LONG = {"steps": 20_000_000, "beta": 0.9}
# Forking beside other tests' threads is the case under test.
pytestmark = pytest.mark.filterwarnings("ignore:.*fork\\(\\)")


def bits(model=MODEL, policy=POLICY, **options):
    result = sg.estimate(model, policy, seed=3, **options)
    return result.gradient.tobytes(), result.stderr.tobytes(), result.average_reward, result.steps


def process_pool(method, workers=2):
    return ProcessPoolExecutor(workers, multiprocessing.get_context(method))


class Inline(Executor):
    """One worker, in this process, that keeps what it was sent and may tamper with it."""

    _max_workers = 1

    def __init__(self, **changes):
        self.changes, self.models = changes, []

    def submit(self, function, shift, model):
        self.models.append(model)
        future = Future()
        future.set_result(function(replace(shift, **self.changes), model))
        return future


@pytest.fixture(scope="module")
def client():
    distributed = pytest.importorskip("distributed")
    with (
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            scheduler_port=0,
            dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
            silence_logs=50,
        ) as local,
        distributed.Client(local, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture
def midway(monkeypatch):
    """Arranges for something to happen once, while shifts are running."""
    monkeypatch.setattr(cluster, "SHIFT_SECONDS", 0.005)

    def arrange(event):
        pending = [event]
        monkeypatch.setattr(Progress, "__call__", lambda self, steps: pending and pending.pop()())
        return pending

    return arrange


@pytest.mark.parametrize("kind", ["threads", "fork", "forkserver", "spawn"])
def test_pools_give_the_bits_of_threads(kind):
    with ThreadPoolExecutor(3) if kind == "threads" else process_pool(kind) as pool:
        for call in CALLS:
            assert bits(executor=pool, **call) == bits(threads=2, **call)


@pytest.mark.slow
def test_dask_gives_the_bits_of_threads(client):
    for call in CALLS:
        assert bits(executor=client, **call) == bits(**call)


@pytest.mark.parametrize("call", CALLS)
def test_pausing_at_every_chance_changes_no_bit_and_reports_every_step(call, monkeypatch):
    expected, heard = bits(**call), []
    monkeypatch.setattr(Progress, "__call__", lambda self, steps: heard.append(steps))
    assert bits(executor=Inline(seconds=0), **call) == expected
    assert sum(heard) == expected[-1]
    assert len(heard) > 5


def test_a_controller_on_the_ladder_and_a_chain_travel_too():
    large = random_pomdp(2, states=60, by_action=True)
    chain = sg.MarkovChain([[0.9, 0.1], [0.3, 0.7]], [0, 1], [[[-1, 1], [0, 0]]])
    for model, policy in (large, sg.policies.Controller(large, 12)), (chain, None):
        assert bits(model, policy, steps=10**4, executor=Inline(seconds=0)) == bits(
            model, policy, steps=10**4
        )


@pytest.mark.parametrize("problem", ["call_admission", "cart_pole", "linear_gaussian", "puck"])
def test_the_bits_do_not_depend_on_where_memory_lies(problem):
    model, results, ballast = getattr(sg.problems, problem)(), set(), []
    for k in range(6):
        ballast += [bytearray(600 + 16 * k + size) for size in range(0, 20_000, 200)]
        results.add(bits(model, None, steps=200_000, executor=Inline(seconds=0) if k % 2 else None))
    assert len(results) == 1


def test_a_model_is_sent_once_for_many_policies_and_few_are_kept():
    pool, model = Inline(), random_pomdp(5)
    for seed in range(4):
        policy = random_table(model, seed)
        assert bits(model, policy, steps=10**4, executor=pool) == bits(model, policy, steps=10**4)
    assert sum(sent is not None for sent in pool.models) == 1
    for seed in range(8):
        sg.estimate(random_pomdp(seed), steps=1000, beta=0.5, executor=pool)
    assert (len(shifts._models), len(shifts._jobs)) == (4, 2)


@pytest.mark.slow
def test_the_command_line_runs_on_a_scheduler(client, capsys):
    results = []
    for extra in [], ["--scheduler", client.scheduler.address]:
        assert main(["gradient", "three-state", "--steps", "1e6", "--seed", "1", "--json", *extra]) == 0
        results.append(json.loads(capsys.readouterr().out)["gradient"])
    assert results[0] == results[1]


@pytest.mark.slow
def test_a_killed_dask_worker_changes_no_bit(client, midway):
    expected, pids = bits(**LONG), list(client.run(os.getpid).values())
    pending = midway(lambda: os.kill(pids[0], signal.SIGKILL))
    assert bits(executor=client, **LONG) == expected
    assert not pending


def test_a_broken_pool_does_not_lose_the_run(midway):
    expected = bits(**LONG)
    with process_pool("fork") as pool:
        pid = pool.submit(os.getpid).result()
        midway(lambda: os.kill(pid, signal.SIGKILL))
        with pytest.warns(RuntimeWarning, match="goes on in this process"):
            assert bits(executor=pool, **LONG) == expected


def test_ctrl_c_leaves_the_workers_free(midway):
    with process_pool("fork") as pool:
        midway(threading.Timer(0.05, _thread.interrupt_main).start)
        with pytest.raises(KeyboardInterrupt):
            bits(executor=pool, steps=10**15, beta=0.9)
        assert bits(executor=pool, **CALLS[0]) == bits(**CALLS[0])


def test_a_worker_that_cannot_match_the_caller_says_so(monkeypatch):
    for change, message in (
        ({"level": "other"}, "STEADYGRAD_LEVEL"),
        ({"version": "0"}, "the same everywhere"),
    ):
        with pytest.raises(sg.ModelError, match=message):
            bits(executor=Inline(**change), steps=1000)
    monkeypatch.delenv("STEADYGRAD_LEVEL", raising=False)
    with process_pool("spawn", 1) as pool:  # a fresh worker tries to load the level that it is asked for
        with pytest.raises(sg.ModelError, match="cannot run the caller's level"):
            pool.submit(shifts.serve, shifts.Shift(sg.__version__, "other", "", b"", b"", 0), None).result()
        assert bits(executor=pool, **CALLS[0]) == bits(**CALLS[0])


def test_other_things_are_not_executors():
    with pytest.raises(sg.ModelError, match="executor must be"):
        bits(executor=4, steps=1000)


@pytest.mark.slow
def test_optimize_gives_the_same_bits_on_threads_processes_and_dask(client):
    def theta(**workers):
        return sg.optimize(MODEL, method="sampled", steps=3e5, seed=3, **workers).theta.tobytes()

    with process_pool("fork") as pool:
        assert (
            theta(threads=2) == theta(executor=pool) == theta(executor=client) != bytes(8 * POLICY.theta.size)
        )
