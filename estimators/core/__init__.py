"""The estimators: from a policy on a log to a statistic."""
