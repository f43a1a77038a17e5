import copy
import multiprocessing
import pickle
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import steadygrad as sg
from steadygrad import reference
from support import ROOT, assert_agrees, bandit, random_chain, random_pomdp, random_table

SEEDS = st.integers(0, 2**32)
CUTS = st.lists(st.integers(0, 700), max_size=6).map(sorted)
MODEL = random_pomdp(0, rewards="transition")
POLICY = random_table(MODEL, 0)


def log(steps, seed, model=MODEL, policy=POLICY):
    path = sg.simulate(model, policy, steps=steps, seed=seed)
    return path.observations, path.actions, path.rewards


def fed(stream, *columns, cuts=()):
    for piece in zip(*(np.split(column, cuts) for column in columns), strict=True):
        stream.update(*piece)
    return stream


def assert_identical(first, second):
    assert first.steps == second.steps
    for name in ("gradient", "stderr", "trace", "average_reward"):
        np.testing.assert_array_equal(getattr(first, name), getattr(second, name))


@given(SEEDS, CUTS, st.sampled_from([0.0, 0.9, 0.999]), st.booleans())
def test_both_streams_are_the_papers_algorithms_however_split(seed, cuts, beta, control_rewards):
    columns, options = log(700, seed), {"beta": beta, "baseline": False, "control_rewards": control_rewards}
    scores = np.array(list(map(reference.table_score(POLICY.logits()[0]), *columns[:2], strict=True)))
    expected = reference.mcg(scores, columns[2], beta, control_rewards)
    trace = beta ** np.arange(700)[::-1] @ scores
    for stream in (
        fed(sg.POMDPG(POLICY, **options), *columns, cuts=cuts),
        fed(sg.MCG(6, **options), scores, columns[2], cuts=cuts),
    ):
        np.testing.assert_allclose(stream.gradient, expected, atol=1e-10)
        np.testing.assert_allclose(stream.trace, trace, atol=1e-10)
        assert stream.average_reward == pytest.approx(columns[2].mean())


@pytest.mark.parametrize("beta", [0.9, None])
@pytest.mark.parametrize("kind", [np.array, np.ndarray.tolist])
def test_single_steps_and_readings_change_no_bit(beta, kind):
    columns, stream = log(3000, 1), sg.POMDPG(POLICY, beta)
    for index, step in enumerate(zip(*map(kind, columns), strict=True)):
        stream.update(*step)
        if index % 500 == 0:
            assert stream.result().steps == index + 1
    assert_identical(stream, fed(sg.POMDPG(POLICY, beta), *columns))


@pytest.mark.parametrize("beta", [0.5, None])
def test_streams_converge(beta):
    assert_agrees(fed(sg.POMDPG(POLICY, beta), *log(10**6, 2)), sg.exact(MODEL, POLICY, beta=beta or 1))
    chain, transitions, jacobian = random_chain(2)
    path = sg.simulate(chain, steps=10**6, seed=2)
    scores = (jacobian / transitions)[:, path.states, path.next_states].T
    assert_agrees(fed(sg.MCG(3, beta), scores, path.rewards), sg.exact(chain, beta=beta or 1))


@pytest.mark.parametrize("options", [{"beta": 0.5}, {"beta": 0.5, "baseline": False}, {}])
def test_durations_give_the_reward_per_unit_time(options):
    # Action 0 pays 3 in time 4 and action 1 pays 1 in time 1, so the rate is (1 + 2p) / (1 + 3p).
    policy, results = sg.policies.Tabular(bandit()), []
    for seed in range(150):
        actions = np.random.default_rng(seed).integers(2, size=20_000)
        results.append(
            fed(
                sg.POMDPG(policy, **options), 0 * actions, actions, 3.0 - 2 * actions, 4.0 - 3 * actions
            ).result()
        )
    slopes = np.array([result.gradient[0] for result in results])
    assert abs(slopes.mean() + 0.25 / 2.5**2) < 4 * slopes.std() / np.sqrt(150)
    assert 0.6 < np.median([result.stderr[0] for result in results]) / slopes.std() < 1.6
    assert abs(results[0].average_reward - 0.8) < 4 * results[0].average_reward_stderr


@pytest.mark.slow
def test_the_baseline_adds_no_bias_over_100_steps():
    policy, slopes = sg.policies.Tabular(bandit()), []
    for actions in np.random.default_rng(0).integers(2, size=(4000, 100)):
        slopes.append(fed(sg.POMDPG(policy, 0.9), 0 * actions, actions, 1.0 - actions).gradient[0])
    assert abs(np.mean(slopes) - 0.25) < 4 * np.std(slopes) / np.sqrt(4000)


@pytest.mark.parametrize("beta", [0.9, None])
def test_shifted_rewards_give_the_same_gradient(beta):
    *seen, rewards = log(50_000, 3)
    plain, shifted = (fed(sg.POMDPG(POLICY, beta), *seen, rewards + shift) for shift in (0, 1e6))
    np.testing.assert_allclose(shifted.gradient, plain.gradient, atol=1e-8)


def test_a_gap_cuts_the_trace():
    first, second = log(300, 4), log(500, 5)
    stream = fed(sg.POMDPG(POLICY, 0.99, baseline=False), *first)
    stream.reset_trace()
    assert not stream.trace.any()
    score = reference.table_score(POLICY.logits()[0])
    expected = (
        300 * reference.pomdpg(score, *first, 0.99) + 500 * reference.pomdpg(score, *second, 0.99)
    ) / 800
    np.testing.assert_allclose(fed(stream, *second).gradient, expected, atol=1e-10)


#: Each action moves the state its own way one time in ten, and the second state pays.
LEVER = sg.POMDP([[[1, 0], [0.1, 0.9]], [[0.9, 0.1], [0, 1]]], [0, 1], np.ones((2, 1)))


def with_gaps(beta, columns, stretch, merged=False, **extra):
    stream = sg.POMDPG(LEVER.default_policy(), beta)
    for piece in zip(*(column.reshape(-1, stretch) for column in columns), strict=True):
        if merged:
            stream.merge(fed(sg.POMDPG(stream.policy, beta), *piece))
        else:
            stream.update(*piece, **extra)
            stream.reset_trace()
    return stream.result()


@pytest.mark.parametrize("merged", [False, True])
def test_gaps_widen_the_errors_at_a_given_beta(merged):
    result = with_gaps(0.9, log(200_000, 0, LEVER, None), 50, merged)
    assert_agrees(result, sg.exact(LEVER, beta=0.9), most=2)


def test_the_true_gradient_is_corrected_for_gaps():
    # They cost a sixth of it: the mean lag over the stretch. The intervals are infinite, but not the spread.
    found = [with_gaps(None, log(60_000, seed, LEVER, None), 60).gradient[1] for seed in range(20)]
    assert abs(np.mean(found) - 0.25) < 3 * np.std(found) / np.sqrt(20) < 0.25 / 8


@pytest.mark.parametrize("merged", [False, True])
@pytest.mark.parametrize("beta", [0.9, None])
def test_stretches_too_short_for_the_memory_say_so(beta, merged):
    columns = log(64_000, 0, LEVER, None)
    short = with_gaps(beta, columns, 32, merged)
    assert np.isinf(short.stderr).all()
    assert "every 32 steps" in short.notes[0]
    assert_agrees(with_gaps(beta, columns, 1000, merged), sg.exact(LEVER, beta=beta or 1))


def test_many_short_streams_keep_the_spread_of_their_rewards():
    # The states' correlation is 0.9 a step, so the variance of a mean of 50 is known.
    lags = abs(np.subtract.outer(np.arange(50), np.arange(50)))
    stderr = np.sqrt(0.25 * np.mean(0.9**lags) / 500)
    columns = [column.reshape(500, -1)[:, :50].ravel() for column in log(75_000, 0, LEVER, None)]
    found = with_gaps(0.5, columns, 50, merged=True)
    assert found.average_reward_stderr == pytest.approx(stderr, rel=3 / np.sqrt(2 * found.degrees_of_freedom))


def test_a_gap_between_episodes_costs_nothing():
    result = with_gaps(0.9, log(20_000, 0, LEVER, None), 10, duration=np.arange(10) // 9)
    assert np.isfinite(result.stderr).all()


@pytest.mark.parametrize("beta", [0.5, None])
def test_merging_pools_steps_in_bounded_memory(beta):
    pooled, sizes = sg.POMDPG(POLICY, beta), []
    for seed in range(25):
        part = fed(sg.POMDPG(POLICY, beta), *log(20_000 + 100 * seed, seed))
        sizes.append(len(pickle.dumps(pooled.merge(part))))
    assert pooled.steps == 25 * 21_200
    assert sizes[-1] == sizes[0]
    assert_agrees(pooled, sg.exact(MODEL, POLICY, beta=beta or 1))
    assert np.linalg.norm(pooled.stderr) < 0.5 * np.linalg.norm(part.stderr)
    for other in (
        pooled,
        sg.POMDPG(POLICY, 0.6),
        sg.POMDPG(random_table(MODEL, 1), beta),
        sg.MCG(6, beta),
        None,
    ):
        with pytest.raises(sg.ModelError, match="merged"):
            pooled.merge(other)


@pytest.mark.parametrize(
    ("column", "value", "message"),
    [
        (0, 2, "observation at index 7 is 2"),
        (0, 0.5, "observation at index 7 is 0.5"),
        (1, -1, "action at index 7 is -1"),
        (1, np.nan, "action at index 7"),
        (2, np.nan, "reward at index 7 is nan"),
        (2, -np.inf, "reward at index 7 is -inf"),
        (3, -1, "duration at index 7"),
        (4, 0.999, "At index 7 the log gives"),
    ],
)
def test_a_refused_update_changes_nothing(column, value, message):
    stream, untouched = (fed(sg.POMDPG(POLICY, 0.9), *log(100, 6)) for _ in range(2))
    observations, actions, rewards = log(10, 7)
    good = np.array(
        [observations, actions, rewards, np.ones(10), POLICY.tables[0][observations, actions].round(3)]
    )
    bad = good.copy()
    bad[column, 7] = value
    with pytest.raises(sg.ModelError, match=message):
        stream.update(*bad)
    assert_identical(fed(stream, *good), fed(untouched, *good))


def test_other_bad_updates():
    certain = sg.POMDPG(sg.policies.Tabular(bandit(), [0, -800]), 0.9)
    with pytest.raises(sg.ModelError, match="index 1 is 1, which this policy never takes"):
        certain.update([0, 0], [0, 1], [0.0, 0.0])
    with pytest.raises(sg.ModelError, match="one for each of the 2 rewards"):
        certain.update([0], [0, 0], [0.0, 0.0])
    with pytest.raises(sg.ModelError, match="score at index 1 holds nan for parameter 0"):
        sg.MCG(2).update([[0, 0], [np.nan, 0]], [1, 1])
    with pytest.raises(sg.ModelError, match=r"must be \(3, 2\)"):
        sg.MCG(2).update(np.zeros((2, 3)), np.zeros(3))
    assert certain.steps == 0
    assert np.isinf(certain.stderr).all()


@pytest.mark.parametrize("beta", [0.9, None])
def test_a_copy_made_halfway_goes_on_to_the_same_bits(beta):
    first, second = log(5003, 8), log(4001, 9)
    stream = fed(sg.POMDPG(POLICY, beta), *first)
    copies = [pickle.loads(pickle.dumps(stream)), copy.deepcopy(stream), copy.copy(stream)]
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        copies.append(pool.submit(copy.copy, stream).result())
    fed(stream, *second)
    for other in copies:
        assert_identical(fed(other, *second), stream)


def test_a_stream_saved_in_format_1_opens_and_goes_on():
    # It holds the scores cos(t) and the rewards sin(t), for t from 0 to 99.
    stream = pickle.loads((ROOT / "tests/fixtures/stream.pickle").read_bytes())
    times = np.arange(200.0)
    stream.update(np.cos(times[100:]), np.sin(times[100:]))
    np.testing.assert_allclose(stream.gradient, reference.mcg(np.cos(times)[:, None], np.sin(times), 0.9))


@pytest.mark.parametrize(("version", "remedy"), [(0, "release that saved it"), (2, "Upgrade")])
def test_a_stream_saved_in_another_format_is_refused(version, remedy, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("steadygrad.streams.base.FORMAT", version)
        saved = pickle.dumps(sg.POMDPG(POLICY))
    with pytest.raises(sg.ModelError, match=f"saved in format {version}.*{remedy}"):
        pickle.loads(saved)


@pytest.mark.parametrize("kind", [sg.policies.Tabular, sg.policies.Linear, sg.policies.MLP])
def test_masks_step_by_step_equal_the_same_mask_in_the_policy(kind):
    rng, spaces = np.random.default_rng(0), sg.Spaces(3, 3)
    table = np.array([[True, True, False], [False, True, True], [True, True, True]])
    plain = kind(spaces)
    plain = plain.with_theta(0.2 * rng.normal(size=plain.n_parameters))
    seen, rewards = rng.integers(2, size=400), rng.normal(size=400)
    actions = seen + rng.integers(2, size=400)
    fixed, stepwise = sg.POMDPG(kind(spaces, theta=plain.theta, mask=table), 0.8), sg.POMDPG(plain, 0.8)
    fixed.update(seen, actions, rewards)
    with pytest.raises(sg.ModelError, match="index 0"):
        stepwise.update(0, 2, 1.0, mask=table[0])
    stepwise.update(seen[0], actions[0], rewards[0], mask=table[seen[0]])
    stepwise = pickle.loads(pickle.dumps(stepwise))
    stepwise.update(seen[1:], actions[1:], rewards[1:], mask=table[seen[1:]])
    for stream in (stepwise, sg.POMDPG(plain, 0.8).merge(stepwise)):
        assert np.allclose(stream.gradient, fixed.gradient, atol=1e-12)
        if kind is sg.policies.Tabular:  # observation 2 was never met
            assert np.isinf(stream.stderr).tolist() == [False] * 6 + [True] * 3
    with pytest.raises(sg.ModelError, match="first call"):
        fixed.update(0, 0, 1.0, mask=table[0])


def test_reading_a_stream_leaves_nothing_behind():
    read, unread = sg.MCG(1, beta=0.5, baseline=False), sg.MCG(1, beta=0.5, baseline=False)
    for stream in (read, unread):
        stream.update([1.0], 2.0)
    read.gradient[:] = 7
    assert read.gradient == [2]
    assert pickle.dumps(read) == pickle.dumps(unread)
    read.update([1.0], 4.0)
    assert read.gradient == [(2 + 1.5 * 4) / 2]
