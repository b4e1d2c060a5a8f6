"""Whether an estimate can be trusted: measurements, one table of rules, and their wording."""
