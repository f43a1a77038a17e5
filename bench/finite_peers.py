"""POMDPG for a softmax table in Numba and in JAX, as fast as we could make them.

Both draw from alias tables and add discounted rewards into an (observation, action) table. They compute no
error bars and cut the discounted sum at each block's end, which only helps their speed.
"""

import jax
import jax.numpy as jnp
import numba
import numpy as np
import scipy.sparse as sp

BETA = 0.9
BLOCK = 1024


@numba.njit
def _alias_rows(starts, columns, probabilities):
    """For each slot: the chance of its own column, and the pair (own column, alias)."""
    cutoffs, pairs = np.ones(len(columns)), np.stack((columns, columns), 1).astype(np.uint32)
    for row in range(len(starts) - 1):
        first, size = starts[row], starts[row + 1] - starts[row]
        shares = probabilities[first : first + size] * size
        order = np.argsort(shares >= 1)
        rich = np.sum(shares < 1)
        for rank in range(size):
            if rank >= rich or rich == size:
                break
            poor = order[rank]
            cutoffs[first + poor], pairs[first + poor, 1] = shares[poor], columns[first + order[rich]]
            shares[order[rich]] -= 1 - shares[poor]
            rich += shares[order[rich]] < 1
    return cutoffs, pairs


def _alias(*matrices):
    width = max(matrix.shape[1] for matrix in matrices)
    padded = [sp.csr_array(matrix, copy=True) for matrix in matrices]
    for matrix in padded:
        matrix.resize((matrix.shape[0], width))
    rows = sp.vstack(padded, format="csr")
    return rows.indptr.astype(np.uint32), *_alias_rows(rows.indptr, rows.indices, rows.data)


def _arrays(model, policy):
    """The policy's, the transitions' and the observations' rows, the last two by action; the mean rewards."""
    moves, seen = model.transition_rows, model.observation_rows
    if seen.shape[0] == model.n_states:
        seen = sp.vstack([seen] * model.n_actions)
    rewards = np.add.reduceat(moves.data * model.transition_rewards, moves.indptr[:-1])
    return policy.tables[0], moves, seen, np.ascontiguousarray(rewards.reshape(model.n_actions, -1).T)


def _gradient(sums, table):
    sums = sums.reshape(table.shape)
    return (sums - table * sums.sum(axis=1, keepdims=True)).ravel()


@numba.njit(inline="always")
def _sample(table, row, uniform):
    starts, cutoffs, pairs = table
    first = starts[row]
    scaled = uniform * (starts[row + 1] - first)
    whole = numba.uint32(scaled)
    return pairs[first + whole, numba.uint32(scaled - whole >= cutoffs[first + whole])]


@numba.njit(fastmath=True)
def _numba_block(table, rewards, uniforms, sums, states, observations):
    length, _, chains = uniforms.shape
    n_states, n_actions = numba.uint64(rewards.shape[0]), numba.uint64(rewards.shape[1])
    move_rows = numba.uint64(len(sums)) // n_actions
    sight_rows = move_rows + n_actions * n_states
    cells, paid = np.empty((length, chains), np.uint32), np.empty((length, chains))
    for t in range(length):
        for chain in range(chains):
            action = _sample(table, observations[chain], uniforms[t, 0, chain])
            cells[t, chain] = observations[chain] * n_actions + action
            paid[t, chain] = rewards[states[chain], action]
            block = action * n_states
            states[chain] = _sample(table, move_rows + block + states[chain], uniforms[t, 1, chain])
            observations[chain] = _sample(table, sight_rows + block + states[chain], uniforms[t, 2, chain])
    to_come = np.zeros(chains)
    for t in range(length - 1, -1, -1):
        for chain in range(chains):
            to_come[chain] = paid[t, chain] + BETA * to_come[chain]
            sums[cells[t, chain]] += to_come[chain]


def numba_peer(model, policy, chains=16):
    """Compiles, and returns a function from a number of steps to the gradient."""
    *rows, rewards = _arrays(model, policy)
    table, rng = _alias(*rows), np.random.Generator(np.random.SFC64(1))
    uniforms = np.empty((BLOCK, 3, chains))

    def run(steps):
        sums, (states, observations) = np.zeros(rows[0].size), np.zeros((2, chains), np.uint32)
        blocks = max(1, steps // (BLOCK * chains))
        for _ in range(blocks):
            _numba_block(table, rewards, rng.random(out=uniforms), sums, states, observations)
        return _gradient(sums / (blocks * BLOCK * chains), rows[0])

    run(1)
    return run


def _jax_sample(table, row, uniform):
    starts, cutoffs, own, alias = table
    scaled = uniform * (starts[row + 1] - starts[row])
    slot = starts[row] + scaled.astype(jnp.int32)
    return jnp.where(scaled - jnp.floor(scaled) < cutoffs[slot], own[slot], alias[slot])


@jax.jit
def _jax_block(tables, rewards, position, uniforms):
    n_states, n_actions = rewards.shape

    def forward(position, uniform):
        state, observation = position
        action = _jax_sample(tables[0], observation, uniform[0])
        entered = _jax_sample(tables[1], action * n_states + state, uniform[1])
        seen = _jax_sample(tables[2], action * n_states + entered, uniform[2])
        return (entered, seen), (observation * n_actions + action, rewards[state, action])

    def backward(to_come, reward):
        return (reward + BETA * to_come,) * 2

    position, (cells, paid) = jax.lax.scan(forward, position, uniforms)
    weights = jax.lax.scan(backward, jnp.zeros(paid.shape[1]), paid, reverse=True)[1]
    return position, jnp.zeros((len(tables[0][0]) - 1) * n_actions).at[cells].add(weights)


def jax_peer(model, policy, chains=256):
    """Compiles, and returns a function from a number of steps to the gradient."""
    *rows, rewards = _arrays(model, policy)
    tables = [
        (jnp.asarray(starts, jnp.int32), jnp.asarray(cutoffs), *jnp.asarray(pairs.T, jnp.int32))
        for starts, cutoffs, pairs in map(_alias, rows)
    ]
    rewards, rng = jnp.asarray(rewards), np.random.Generator(np.random.SFC64(1))

    def run(steps):
        sums, position = np.zeros(rows[0].size), (jnp.zeros(chains, jnp.int32),) * 2
        blocks = max(1, steps // (BLOCK * chains))
        for _ in range(blocks):
            position, added = _jax_block(
                tables, rewards, position, rng.random((BLOCK, 3, chains), np.float32)
            )
            sums += np.asarray(added)
        return _gradient(sums / (blocks * BLOCK * chains), rows[0])

    run(1)
    return run
