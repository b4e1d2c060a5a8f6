"""Limits on one request that no setting changes. docs/reference/limits.md lists them."""

MAX_STEPS = 500_000_000
MAX_RESAMPLES = 10_000_000
# Resamples times statistics: each is a number held in memory until the percentiles are taken.
MAX_RESAMPLED_VALUES = 50_000_000
MAX_JSON_DEPTH = 32
MAX_OBJECT_KEYS = 2_000
MAX_NPZ_INFLATED_BYTES = 2**30
