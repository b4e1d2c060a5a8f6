"""The distribution function of the return, and the statistics of it."""
