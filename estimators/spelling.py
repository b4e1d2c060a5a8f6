"""How text spells a number and a missing value: whole-cell patterns, for `re` and for RE2."""

NUMBER = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"
GAP = r"^(|NULL|null|\\N|NA|N/A|n/a|NaN|nan|NaT|<NA>|#N/A|#REF!|#VALUE!|#DIV/0!|#NAME\?)$"
# These can be real labels ("None" for no treatment), but not in a column of numbers.
GAP_AMONG_NUMBERS = r"(?i)^(na|n/a|n\.a\.|none|null|nil|missing|[-–—.?]+)$"
