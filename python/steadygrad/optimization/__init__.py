"""From a gradient to a better policy. `optimize` sets up a `Run`, which any method can carry out."""
