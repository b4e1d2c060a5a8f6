"""Importance sampling from each visit to a state, as sums that merge."""
