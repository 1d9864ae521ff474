"""The optimiser: update rule, schedule, loss scale and gradient exchange."""
