"""What is measured, and how. `python -m benchmarks` lists it."""
