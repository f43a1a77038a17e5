"""The paper's theorems, each side worked out on its own so that they can be compared."""
