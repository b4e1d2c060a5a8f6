"""Error and coverage against known values."""
