import pytest

import steadygrad as sg


@pytest.fixture(scope="session")
def load_text(tmp_path_factory):
    """Load a model from a file that holds this text, or these bytes."""
    path = tmp_path_factory.mktemp("files") / "model.POMDP"

    def load(text):
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return sg.load(path)

    return load


@pytest.fixture(scope="session")
def dense():
    """A model's transitions (A, S, S), observations (A, S, Y) and rewards (A, S)."""

    def arrays(model):
        shape = (model.n_actions, model.n_states)
        transitions = model.transition_rows.toarray().reshape(*shape, -1)
        observations = model.observation_rows.toarray().reshape(-1, model.n_states, model.n_observations)
        rewards = model.transition_rewards[model.transition_rows.indptr[:-1]].reshape(shape)
        return transitions, observations, rewards

    return arrays
