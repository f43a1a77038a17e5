"""Models made of other people's code: a step function, or a Gymnasium environment."""
