"""Fits what a policy lacks: Q̂, the marginal weights and the logging policy, all cross-fitted."""
