"""Every public call, with arguments that it accepts."""

from functools import partial

import numpy as np

import steadygrad as sg
from support import ROOT, random_chain, random_pomdp

P = np.array([[0.9, 0.1], [0.4, 0.6]])
PAIR = np.array([0.25, 0.75])
NAMES = ["a", "b"]


def _outcomes(state, action):
    return [(0.5, 0, 1.0), (0.5, 1, 0.0)]


def _step(state, action, rng):
    return int(rng.random() < 0.5), 1.0


def _chain(theta):
    return P * (1 + 0 * np.sum(theta)), PAIR


def _logits(theta):
    return np.tanh(np.sum(theta)) * np.eye(2)


def _fed(stream, *step):
    stream.update(*step)
    return stream


def _methods(name, instance, **arguments):
    return {f"{name}.{method}": (getattr(instance, method), given) for method, given in arguments.items()}


def _models(model, chain, policy):
    start = {"start": PAIR, "state_names": NAMES}
    moves = {"up": np.diag([1.0], 1), "down": np.diag([1.0], -1)}
    rates = {"rates": {"up": 1.0, "down": 2.0}, "moves": moves, "event_rewards": {"up": 1.0}}
    simulator = {"step": _step, "start": 0, "n_actions": 2, "n_observations": 2, "compile": False}
    return {
        "POMDP": (
            sg.POMDP,
            {"transitions": np.stack([P, P[:, ::-1]]), "rewards": P, "observations": P} | start,
        ),
        "MarkovChain": (
            sg.MarkovChain,
            {"transitions": P, "rewards": PAIR, "jacobian": [P - P[::-1]]} | start,
        ),
        "MarkovChain.from_function": (sg.MarkovChain.from_function, {"f": _chain, "theta": PAIR}),
        "MarkovChain.from_rates": (sg.MarkovChain.from_rates, rates | {"rewards": PAIR}),
        "explore": (sg.explore, {"initial": 0, "outcomes": _outcomes, "actions": NAMES}),
        "load": (sg.load, {"path": ROOT / "examples" / "maintenance.pomdp"}),
        "Simulator": (sg.Simulator, simulator),
        "from_gymnasium": (sg.from_gymnasium, {"env": "CartPole-v1", "num_envs": 2}),
        "Spaces": (sg.Spaces, {"n_observations": 2, "n_actions": 2}),
        **_methods("POMDP", model, discounted={"alpha": 0.5}, with_default_policy={"policy": policy}),
        **_methods("MarkovChain", chain, discounted={"alpha": 0.5}),
        **_methods("MarkovChain", sg.MarkovChain.from_function(_chain, PAIR), with_theta={"theta": PAIR}),
        **{f"problems.{name}": (getattr(sg.problems, name), {}) for name in sg.problems.__all__},
        "problems.tandem": (sg.problems.tandem, {"size": 3}),
        "problems.call_admission": (sg.problems.call_admission, {"capacity": 2, "end_rates": np.ones(3)}),
    }


def _policies(model):
    vectors = sg.Spaces(observation_size=2, action_size=2)
    made = {
        "Tabular": (sg.policies.Tabular, {"model": model, "theta": P}),
        "Linear": (sg.policies.Linear, {"model": model, "features": P}),
        "Linear (Gaussian)": (sg.policies.Linear, {"model": vectors}),
        "MLP": (sg.policies.MLP, {"model": model, "hidden": (2,)}),
        "MLP (vectors)": (sg.policies.MLP, {"model": sg.Spaces(None, 2, observation_size=2), "hidden": (2,)}),
        "Controller": (sg.policies.Controller, {"model": model, "nodes": 2}),
        "FromFunction": (sg.policies.FromFunction, {"model": model, "f": _logits, "theta": PAIR}),
    }
    calls = {f"policies.{name}": call for name, call in made.items()}
    for name, (kind, given) in made.items():
        policy = kind(**given)
        seen = {"observation": PAIR if policy.spaces.observation_size else 0}
        calls[f"{name} runner"] = (policy.runner(0), seen)
        calls |= _methods(name, policy, with_theta={"theta": policy.theta}, runner={}, save={"path": "saved"})
        if name == "Controller":
            calls |= _methods(name, policy, table={}, to_dot={})
        else:
            calls |= _methods(name, policy, act=seen | {"rng": 0})
    calls |= _methods("FromFunction", policy, with_function={"f": _logits})
    return calls | {"load_policy": (sg.load_policy, {"path": ROOT / "tests" / "fixtures" / "tabular.npz"})}


def _verbs(model, policy):
    pair = {"model": model, "policy": policy}
    run = pair | {"steps": 2000, "seed": 0}
    calls = {
        "exact": pair,
        "estimate": run | {"beta": 0.5, "threads": 1},
        "simulate": run,
        "diagnose": run,
        "optimize": run | {"seconds": 0.01, "bounds": (-1, 1), "callback": None},
        "stationary_gradient": pair,
        "gradient_limit": pair | {"betas": [0.5]},
        "discounted_identity": pair | {"alpha": 0.5},
        **dict.fromkeys(["bias_bound", "discounted_values", "gradient_terms"], pair | {"beta": 0.5}),
    }
    return {name: (getattr(sg, name), given) for name, given in calls.items()} | _methods(
        "Estimate", sg.estimate(**run), interval={}, average_reward_interval={}
    )


def _streams(policy):
    calls = {"MCG": (sg.MCG, {"n_parameters": 2, "beta": 0.5}), "POMDPG": (sg.POMDPG, {"policy": policy})}
    paid = {"reward": PAIR, "duration": PAIR}
    network = sg.policies.Linear(sg.Spaces(observation_size=2, action_size=2))
    for name, make, step in [
        ("MCG", partial(sg.MCG, 2, 0.5), {"score": P}),
        ("POMDPG", partial(sg.POMDPG, policy), {"observation": np.arange(2), "action": np.arange(2)}),
        ("POMDPG (network)", partial(sg.POMDPG, network, 0.5), {"observation": P, "action": P}),
    ]:
        ours, theirs = (_fed(make(), *step.values(), PAIR) for _ in range(2))
        calls |= _methods(name, make(), update=step | paid)
        calls |= _methods(name, ours, interval={}, merge={"other": theirs})
    return calls


def public_calls():
    """By name, a callable and its arguments."""
    model = random_pomdp(0, states=2, actions=2, observations=2)
    policy = sg.policies.Tabular(model)
    return (
        _models(model, random_chain(0)[0], policy)
        | _policies(model)
        | _verbs(model, policy)
        | _streams(policy)
    )
