"""How far a statistic may lie from the truth. `infer.py` makes every interval."""
