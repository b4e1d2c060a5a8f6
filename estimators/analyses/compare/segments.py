"""Whether a policy's effect differs among the segments by more than chance."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from estimators.analyses.compare.results import ScoreRow, SegmentTest
from estimators.inference.interval import Method, z_quantile
from estimators.inference.sequence import at_one_look

_JUDGED = (None, "interval_holds_zero")


def segment_tests(rows: Sequence[ScoreRow], method: Method, episodes: int) -> list[SegmentTest]:
    """Where baselines differ, one gain makes many lifts, and one lift many gains. Neither is news,
    so both must differ. The tests share α evenly.
    """
    groups: dict[tuple[str, str], list[ScoreRow]] = defaultdict(list)
    for row in rows:
        if row.segment is not None and row.undecided_because != "is_baseline":
            groups[row.policy, row.metric].append(row)
    if not groups:
        return []
    each_row, each_test = (
        at_one_look(replace(method, alpha=method.alpha / count), episodes).alpha
        for count in (sum(map(len, groups.values())), len(groups))
    )
    tests = []
    for (policy, metric), group in groups.items():
        judged = [row for row in group if row.undecided_because in _JUDGED]
        found = (_cochran(judged, key, z_quantile(each_row)) for key in ("difference", "lift"))
        p_value = max((p for p in found if p is not None), default=None)
        differ = p_value is not None and p_value < each_test
        tests.append(SegmentTest(policy, metric, len(judged), p_value, differ))
    return tests


def _cochran(rows: Sequence[ScoreRow], key: str, z: float) -> float | None:
    """The p-value of Cochran's (1954) Q. Each error is read off the interval, on the side that
    faces the common value, and so keeps what that allows for skew and tails.
    """
    from scipy.special import chdtrc

    table = [[getattr(row, key + end) for end in ("", "_lower", "_upper")] for row in rows]
    known = np.array(table, dtype=np.float64).reshape(-1, 3)
    known = known[(known[:, 1] < known[:, 0]) & (known[:, 0] < known[:, 2])]
    if len(known) < 2:
        return None
    value, lower, upper = known.T
    common = np.average(value, weights=((upper - lower).min() / (upper - lower)) ** 2)
    errors = np.where(value > common, value - lower, upper - value) / z
    common = np.average(value, weights=(errors.min() / errors) ** 2)
    return float(chdtrc(len(value) - 1, np.sum(((value - common) / errors) ** 2)))
