"""How a system mixes, and what that means for the choice of beta."""
