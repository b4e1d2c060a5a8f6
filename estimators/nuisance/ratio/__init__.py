"""The marginal weight ρ: the ratio of the target's density of states to the logger's."""
