"""Time and memory, as ratios whose two sides are measured in one run."""
