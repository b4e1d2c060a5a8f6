"""The gap between obp's values and ours, estimator by estimator, on its structured data."""

from benchmarks.options import PEERS, Only, Python, chosen
from benchmarks.peers.client import peer_process
from benchmarks.tables import table
from benchmarks.worlds.obp import STRUCTURED, unpacked
from estimators import estimate, make_log

ROUNDS = 1000


def main(only: Only = None, peers: Python = PEERS):
    row = table("World", "Estimator", "Gap")
    with peer_process(peers) as ask:
        for name, world in chosen(STRUCTURED, only):
            (fields,), theirs, _ = unpacked(ask("obp.answers", *world, 1, ROUNDS), 1)
            for ours in estimate(make_log(**fields), list(theirs), ci=None).estimates:
                row(name, ours.estimator, f"{abs(ours.value - theirs[ours.estimator][0, 0]):.0e}")
        row("slates", "the marginals that obp is given", f"{ask('obp.marginals_gap', 50):.0e}")
