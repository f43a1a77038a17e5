"""Models: immutable descriptions of a stochastic system, with no random state."""
