"""Public task: obp's generators and scikit-learn's digits, beside obp's estimators.

Ours is the recommended row with default settings. Each world has 100 logs of 1,000 rounds, or of
1,258 digits. obp's intervals are bootstraps of 1,000 resamples. Error and width are shares of the
true value.
"""

from collections import Counter
from functools import partial

from benchmarks.cache import kept
from benchmarks.options import PEERS, Logs, Only, Python, chosen
from benchmarks.peers.client import peer_process
from benchmarks.scoring import numbers, score
from benchmarks.tables import table
from benchmarks.worlds.obp import STRUCTURED, WITH_CONTEXTS, unpacked
from estimators import estimate, make_log

POOL, ROUNDS = 100, 1000


def pool_of(name, world, ask):
    return kept(f"obp-{name}", partial(ask, "obp.answers", *world, POOL, ROUNDS))


def main(logs: Logs = POOL, only: Only = None, peers: Python = PEERS):
    row = table("World", "Logs", "Estimator", "Error", "Covers", "Width")
    with peer_process(peers) as ask:
        for name, world in chosen(WITH_CONTEXTS | STRUCTURED, only):
            drawn, theirs, truth = unpacked(pool_of(name, world, ask), POOL)
            results = (estimate(make_log(**fields), random_state=0) for fields in drawn[:logs])
            rows = [result[result.recommended] for result in results]
            usual = Counter(each.estimator for each in rows).most_common(1)[0][0]
            found = {f"ours, mostly `{usual}`": list(map(numbers, rows))}
            found |= {f"obp `{estimator}`": each[:logs] for estimator, each in theirs.items()}
            for estimator, each in found.items():
                error, covers, width = score(each, truth)
                cells = f"{error / truth:.2%}", f"{covers:.0%}", f"{width / truth:.1%}"
                row(name, len(rows), estimator, *cells)
