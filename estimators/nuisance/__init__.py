"""Fits what a policy lacks: Q̂, the marginal weights, the logging policy and the return model.

Each has a folder, with its `task.py` and a module for each learner. `learners.py` chooses the
learner, and `crossfit.py` runs it.
"""
