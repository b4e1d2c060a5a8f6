"""The six questions. Each plans a `Task`, whose result is a view of `Estimate` rows."""
