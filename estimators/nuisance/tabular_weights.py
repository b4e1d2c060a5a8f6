"""The name under which a job preloads the tabular learner of ρ."""

import estimators.nuisance.ratio.tabular  # noqa: F401
