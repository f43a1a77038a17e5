"""`sg.from_gymnasium`, against the real library."""

import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import steadygrad as sg
from support import covers_slow_queue, slow_queue_step

gym = pytest.importorskip("gymnasium")
Box, Discrete, Mode = gym.spaces.Box, gym.spaces.Discrete, gym.vector.AutoresetMode


class Scripted(gym.Env):
    """`rule(state, action, rng)` gives the next state, the reward and whether the episode is over."""

    def __init__(self, rule, observations=None, actions=None, start=0):
        self.rule, self.start, self.seeds = rule, start, []
        self.observation_space, self.action_space = observations or Discrete(1), actions or Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.seeds += [seed] * (seed is not None)
        self.state = self.start
        return self.state, {}

    def step(self, action):
        self.state, reward, *over = self.rule(self.state, action, self.np_random)
        return self.state, reward, any(over), False, {}


def stop_or_go():
    """Each step pays 1, and action 1 ends the episode: the return is 1 / p, of slope -4 at p = 1/2."""
    return Scripted(lambda state, action, rng: (0, 1.0, action == 1))


def close(result, gradient, average_reward):
    assert abs(result.average_reward - average_reward) <= 4 * result.average_reward_stderr + 1e-12
    assert (abs(result.gradient - gradient) <= 4 * result.stderr + 1e-9).all()
    assert result.stderr.max() < 0.05


def test_cart_pole_reports_its_episode_return_or_else_one_a_step():
    env, rng, steps = gym.make("CartPole-v1"), np.random.default_rng(0), []
    for episode in range(1000):
        env.reset(seed=episode)
        steps.append(next(t for t in range(1, 501) if env.step(rng.integers(2))[2]))
    result = sg.estimate(sg.from_gymnasium("CartPole-v1"), steps=10**5, seed=0)
    noise = np.hypot(result.average_reward_stderr, np.std(steps) / np.sqrt(len(steps)))
    assert abs(result.average_reward - np.mean(steps)) < 3 * noise
    assert (abs(result.gradient) > 5 * result.stderr).any()
    assert "return per episode" in result.notes[0]
    result = sg.estimate(sg.from_gymnasium("CartPole-v1", "average"), steps=10**4, seed=0)
    close(result, 0, 1)
    assert "per step" in result.notes[0]


def test_the_native_cart_poles_are_separate_cart_poles():
    native, separate = (
        sg.estimate(sg.from_gymnasium(env), steps=steps, beta=0.9, seed=1)
        for env, steps in (("CartPole-v1", 400_000), (lambda: gym.make("CartPole-v1"), 100_000))
    )
    assert (abs(native.gradient - separate.gradient) < 4 * np.hypot(native.stderr, separate.stderr)).all()
    noise = np.hypot(native.average_reward_stderr, separate.average_reward_stderr)
    assert abs(native.average_reward - separate.average_reward) < 3 * noise < 1


@pytest.mark.parametrize("objective", ["episode", "average"])
def test_every_autoreset_mode_gives_the_same_bits(objective):
    envs = [gym.make_vec("CartPole-v1", 3, "sync", {"autoreset_mode": mode}) for mode in Mode]
    results = [sg.estimate(sg.from_gymnasium(env, objective), steps=2000, beta=0.9, seed=0) for env in envs]
    assert len({(result.gradient.tobytes(), result.average_reward) for result in results}) == 1


def test_environments_in_other_processes_give_the_same_bits():
    envs = [gym.make_vec("CartPole-v1", 2, mode) for mode in ("sync", "async")]
    first, second = (sg.estimate(sg.from_gymnasium(env), steps=600, beta=0.9, seed=0) for env in envs)
    envs[1].close()
    assert first.gradient.tobytes() == second.gradient.tobytes()


def test_episode_gradients_with_and_without_a_dummy_step():
    wrapped = gym.wrappers.vector.RecordEpisodeStatistics(gym.vector.SyncVectorEnv([stop_or_go] * 8))
    for env in stop_or_go(), stop_or_go, wrapped:
        close(sg.estimate(sg.from_gymnasium(env), steps=60_000, seed=0), [1, -1], 2)


def test_a_dummy_step_adds_no_score_reward_or_time():
    env = gym.vector.SyncVectorEnv([stop_or_go] * 2)
    model = sg.from_gymnasium(gym.wrappers.vector.TransformReward(env, lambda reward: reward + 1), "average")
    close(sg.estimate(model, steps=1000, beta=0.5, seed=0), 0, 2)
    path = sg.simulate(model, steps=200, seed=0)
    assert (path.rewards == 0).sum() > 40
    assert not path.actions[path.rewards == 0].any()


@pytest.mark.parametrize("terminates", [True, False])
def test_a_time_limit_is_one_ending(terminates):
    env = Scripted(lambda t, action, rng: (t + 1, 1.0, terminates and t == 4), Discrete(6))
    model = sg.from_gymnasium(gym.wrappers.TimeLimit(env, 5))
    assert sg.estimate(model, steps=5000, beta=0.5, seed=0).average_reward == 5


def test_episodes_that_the_run_cuts_short_do_not_blur_the_return():
    result = sg.estimate(sg.from_gymnasium("MountainCar-v0"), steps=5000, beta=0.9, seed=0)
    assert (result.average_reward, result.average_reward_stderr) == (-200, 0)
    model = sg.from_gymnasium(stop_or_go)
    results = [sg.estimate(model, steps=160, beta=0.5, seed=seed) for seed in range(300)]
    returns = np.array([result.average_reward for result in results])
    assert abs(returns.mean() - 2) < 3 * returns.std() / np.sqrt(300)
    assert np.mean([r.average_reward_stderr for r in results]) == pytest.approx(returns.std(), rel=0.2)


def test_offsets_are_applied():
    space = Discrete(3, start=-1)
    model = sg.from_gymnasium(
        Scripted(lambda state, action, rng: (action, action), space, space, -1), "average"
    )
    path = sg.simulate(model, steps=50, seed=0)
    np.testing.assert_equal(path.rewards, path.actions - 1)
    np.testing.assert_equal(path.observations, [0, *path.actions[:-1]])


@pytest.mark.parametrize(("bound", "slope"), [(1, 0.6827), (np.inf, 1)])
def test_a_box_action_is_clipped_and_cast_but_scored_as_drawn(bound, slope):
    def rule(state, action, rng):
        assert (action.dtype, action.shape, abs(action.item()) <= bound) == (np.float32, (1, 1), True)
        return state, action.item()

    spaces = Box(0, 1, (1,)), Box(-bound, bound, (1, 1), np.float32)
    model = sg.from_gymnasium(Scripted(rule, *spaces, np.zeros(1, np.float32)), "average", num_envs=8)
    result = sg.estimate(model, steps=40_000, beta=0, seed=0)
    assert abs(result.gradient[1] - slope) < 4 * result.stderr[1] < 0.04


@pytest.mark.parametrize("vector", [True, False])
def test_no_seed_is_used_twice_and_one_seed_repeats(vector):
    envs = [stop_or_go() for _ in range(4)]
    makers = [lambda env=env: env for env in envs]
    source = gym.vector.SyncVectorEnv(makers) if vector else iter(envs).__next__
    model = sg.from_gymnasium(source, num_envs=4)
    for seed in 0, 1:
        sg.estimate(model, steps=2000, seed=seed)
    seeds = [seed for env in envs for seed in env.seeds]
    assert len(set(seeds)) == len(seeds) >= 8
    model = sg.from_gymnasium("CartPole-v1" if vector else "FrozenLake-v1")
    first, other, again = (sg.estimate(model, steps=5000, seed=seed).gradient.tobytes() for seed in (0, 1, 0))
    assert first == again != other


def test_no_limit_on_the_native_cart_pole():
    model = sg.from_gymnasium("CartPole-v1", max_episode_steps=-1)
    assert 20 < sg.estimate(model, steps=30_000, beta=0.5, seed=0).average_reward < 25
    with pytest.raises(sg.ModelError, match="at every step"):
        sg.from_gymnasium(gym.make_vec("CartPole-v1", 2, max_episode_steps=-1))


@pytest.mark.parametrize("beta", [None, 0.9])
def test_a_run_with_no_ending_names_the_other_objective(beta):
    with pytest.raises(sg.ModelError, match='objective="average"'):
        sg.estimate(sg.from_gymnasium(Scripted(slow_queue_step, Discrete(21))), steps=5000, beta=beta)


@pytest.mark.slow
def test_default_intervals_cover_the_truth():
    model = sg.from_gymnasium(lambda: Scripted(slow_queue_step, Discrete(21)), "average")
    assert covers_slow_queue(model, steps=200_000, seeds=6) > 0.85


@pytest.mark.parametrize(
    ("rule", "kind", "message"),
    [
        (lambda state, action, rng: (0, np.nan), sg.ModelError, "reward"),
        (lambda state, action, rng: (7, 0.0), sg.ModelError, "observation"),
        (lambda state, action, rng: ([0, 0], 0.0), sg.ModelError, "observations"),
        (lambda state, action, rng: {}["mine"], KeyError, "mine"),
    ],
)
def test_a_faulty_environment_is_an_error(rule, kind, message):
    with pytest.raises(kind, match=message):
        sg.estimate(sg.from_gymnasium(Scripted(rule), "average"), steps=1000, threads=2)


def test_refusals_name_the_remedy(monkeypatch):
    for arguments, message in [
        (["Blackjack-v1"], "FlattenObservation"),
        ([Scripted(None, actions=gym.spaces.MultiBinary(2))], "TransformAction"),
        (["CartPool-v1"], "Did you mean"),
        (["CartPole-v1", "return"], '"episode" or "average"'),
        ([3], "Gymnasium id"),
    ]:
        with pytest.raises(sg.ModelError, match=message):
            sg.from_gymnasium(*arguments)
    with ThreadPoolExecutor() as pool, pytest.raises(sg.ModelError, match="AsyncVectorEnv"):
        sg.estimate(sg.from_gymnasium(stop_or_go), steps=100, executor=pool)
    monkeypatch.setitem(sys.modules, "gymnasium", None)
    with pytest.raises(ImportError, match=r"steadygrad\[gymnasium\]"):
        sg.from_gymnasium("CartPole-v1")


def pays_at_the_end(length):
    """The return is the first action, paid `length` steps later."""

    def rule(state, action, rng):
        time, first = state + 1, paid[0] if state else action
        paid[0] = first
        return time, float(first) * (time == length), time == length

    paid = [0]
    return gym.wrappers.TransformObservation(Scripted(rule), lambda time: 0, Discrete(1))


@pytest.mark.parametrize(("objective", "slope"), [("episode", 0.25), ("average", 0.25 / 150)])
def test_a_late_reward_reaches_the_first_action(objective, slope):
    result = sg.estimate(sg.from_gymnasium(lambda: pays_at_the_end(150), objective), steps=1e5, seed=0)
    assert result.horizon >= (150 if objective == "episode" else 4 * 150)
    assert abs(result.gradient[1] - slope) < 3 * result.stderr[1] < np.inf


def test_a_budget_in_seconds_outlasts_the_first_episode():
    result = sg.estimate(sg.from_gymnasium(lambda: pays_at_the_end(100)), steps=2e4, seconds=100, seed=0)
    assert 0 < result.average_reward < 1


def test_a_controller_forgets_at_an_episodes_end():
    # It moves from node 0 to node 1 and then stays in node 2. Only node 1 takes action 1, which pays.
    model = sg.from_gymnasium(Scripted(lambda time, action, rng: (time + 1, action, time == 2), Discrete(4)))
    memory = np.repeat(np.eye(3)[[1, 2, 2], None], 4, axis=1)
    theta = 50 * np.append(memory, np.eye(2)[[0, 1, 0]])
    policy = sg.policies.Controller(model, 3, theta)
    assert sg.simulate(model, policy, steps=9, seed=0).actions.tolist() == [1, 0, 0] * 3
    assert sg.estimate(model, policy, steps=3000, beta=0.5, seed=0).average_reward == 1
