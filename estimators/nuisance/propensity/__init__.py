"""The logging policy's probability of each logged action."""
