"""The warm processes that do all work of unknown size, and that can be capped, timed and killed."""
