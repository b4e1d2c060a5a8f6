"""How text spells a number and a missing value, and how a user's name for something is shown.

The patterns match a whole cell, and suit both `re` and RE2.
"""

NUMBER = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"
GAP = r"^(|NULL|null|\\N|NA|N/A|n/a|NaN|nan|NaT|<NA>|#N/A|#REF!|#VALUE!|#DIV/0!|#NAME\?)$"
# These can be real labels ("None" for no treatment), but not in a column of numbers.
GAP_AMONG_NUMBERS = r"(?i)^(na|n/a|n\.a\.|none|null|nil|missing|[-–—.?]+)$"
MAX_LABEL = 80


def label(name: object) -> str:
    """A user's name for something, short, and with no character that could reorder its sentence."""
    text = str(name)
    if len(text) > MAX_LABEL:  # Long names, such as paths, tend to differ at their ends.
        text = f"{text[: MAX_LABEL // 2]}…{text[-MAX_LABEL // 2 + 1 :]}"
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
