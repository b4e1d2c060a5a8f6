"""Numbers and names as a reader should see them."""

from math import floor, log10

from estimators.spelling import label as label

MISSING = "—"
_DIGITS = 4
_MOST_DIGITS = 15


def number(value: float | None, digits: int = _DIGITS, signed: bool = False) -> str:
    """`digits` significant digits, with an exponent only where plain digits would be too many."""
    if value is None:
        return MISSING
    if value == 0:
        return "0"
    sign, size = "+" * signed, floor(log10(abs(value)))
    if -5 <= size < 9:
        text = f"{value:{sign},.{max(digits - 1 - size, 0)}f}"
    else:
        mantissa, power = f"{value:{sign}.{max(digits - 1, 0)}e}".split("e")
        text = f"{mantissa}e{int(power)}"
    return text.replace("-", "−")


def digits_for(value: float, resolution: float) -> int:
    """The significant digits of `value` down to the leading digit of `resolution`."""
    if value == 0 or not 0 < resolution < float("inf"):
        return _DIGITS
    return min(floor(log10(abs(value))) - floor(log10(resolution)) + 1, _MOST_DIGITS)


def within(
    value: float | None, lower: float | None, upper: float | None, signed: bool = False
) -> str:
    """A value with as many digits as its interval can tell apart, and at least three."""
    if value is None or lower is None or upper is None:
        return number(value, signed=signed)
    return number(value, max(digits_for(value, (upper - lower) / 10), 3), signed)


def gap(value: float, other: float, lower: float | None, upper: float | None) -> str:
    """`value` less `other`, to the last digit that `within` shows of `value`."""
    digits = _DIGITS
    if lower is not None and upper is not None:
        digits = max(digits_for(value, (upper - lower) / 10), 3)
    last = 10.0 ** (floor(log10(abs(value))) - digits + 1) if value else 0
    return number(value - other, max(digits_for(value - other, last), 1), signed=True)


def apart(value: float, other: float) -> tuple[str, str]:
    """Two numbers, with as many digits as it takes to show which is the larger."""
    digits = max(digits_for(max(abs(value), abs(other)), abs(value - other)), 3)
    return number(value, digits), number(other, digits)


def span(lower: float | None, upper: float | None, signed: bool = False) -> str:
    if lower is None and upper is None:
        return MISSING
    if lower is None:
        return f"at most {number(upper, signed=signed)}"
    if upper is None:
        return f"at least {number(lower, signed=signed)}"
    return f"{within(lower, lower, upper, signed)} to {within(upper, lower, upper, signed)}"


def count(value: float | None) -> str:
    return MISSING if value is None else f"{value:,.0f}"


def counted(value: int, singular: str, plural: str | None = None) -> str:
    return f"{value:,} {singular if value == 1 else plural or singular + 's'}"


def percent(share: float | None) -> str:
    """A share that is never rounded to certainty."""
    if share is None:
        return MISSING
    if 0 < share < 0.01:
        return "<1%"
    return ">99%" if 0.99 < share < 1 else f"{share:.0%}"


def exact_percent(share: float) -> str:
    return f"{100 * share:.12g}%"


def quoted(name: object) -> str:
    return f"“{label(name)}”"
