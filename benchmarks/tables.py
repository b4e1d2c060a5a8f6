"""Markdown tables, printed a row at a time, and the forms of their cells."""


def table(*header):
    """The function that prints a row. The header comes with the first one."""
    lines = ["", _line(header), _line(["---"] * len(header))]

    def row(*cells):
        print(*lines, _line(cells), sep="\n", flush=True)
        lines.clear()

    return row


def _line(cells):
    return f"| {' | '.join(map(str, cells))} |"


def percents(shares):
    return [f"{share:.1%}" for share in shares]


def shown(seconds):
    return f"{seconds:.3g} s" if seconds >= 1 else f"{1000 * seconds:.3g} ms"


def times(ratio):
    return f"{float(f'{ratio:.3g}'):,g}×"
