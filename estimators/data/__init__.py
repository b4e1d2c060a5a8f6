"""What was logged, how it was drawn, and the policies to evaluate on it."""
