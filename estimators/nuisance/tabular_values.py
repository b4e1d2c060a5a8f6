"""The name under which a job preloads the tabular learner of Q̂."""

import estimators.nuisance.values.tabular  # noqa: F401
