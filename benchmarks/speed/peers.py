"""More work beside SCOPE-RL and obp: points, one-step logs, slates, and the library call."""

from functools import partial

from benchmarks.beside import CVAR, INTERVAL, POINT, Race, faster
from benchmarks.clock import seconds
from benchmarks.options import PEERS, Only, Python, Scale, chosen
from benchmarks.peers.client import peer_process
from benchmarks.served import serving
from benchmarks.tables import table
from benchmarks.worlds.obp import fields_of
from estimators import estimate, make_log
from tests.support.logs import CORE

ONE_STEP = ["dm", "pdis", "snpdis", "dr", "sndr"]
RACES = [
    Race("`sm_sndr`, point", 130, 12, ["sm_sndr"], POINT),
    Race("all 17, points", 9000, 45, CORE, POINT),
    Race("`cdf_sntis`, CVaR", 9000, 45, ["cdf_sntis"], CVAR),
    Race("`snpdis`, interval", 1_000_000, 1, ["snpdis"], INTERVAL, "obp"),
    Race("5 one-step estimators, intervals", 100_000, 1, ONE_STEP, INTERVAL, "obp"),
    Race("5 one-step estimators, points", 1_000_000, 1, ONE_STEP, POINT, "obp"),
]


def library_call(_, ask, scale):
    race = Race("", 9000, 45, ["sm_sndr"], INTERVAL)
    data = race.log(scale)
    ours = seconds(lambda: estimate(make_log(**data), race.names, gamma=0.99))
    return faster(ours, race.peer, race.theirs(data, ask))


def slates(lists, names, _, ask, scale):
    """Lists of 5 from 20 items, from scores to intervals. obp's have only 100 resamples."""
    theirs, arrays = ask("obp.slate_seconds", max(round(lists * scale), 1), "sniips" in names)
    return faster(seconds(lambda: estimate(make_log(**fields_of(arrays)), names)), "obp", theirs)


ROWS = {race.title: race for race in RACES} | {
    "library: `sm_sndr`, interval, 9,000 × 45": library_call,
    "library: 5,000 slates, intervals": partial(slates, 5000, ["sntis", "snpdis"]),
    "library: one slate's marginals": partial(slates, 1, ["sntis", "snpdis", "sniips"]),
}


def main(only: Only = None, scale: Scale = 1, peers: Python = PEERS):
    row = table("Work", "Ours", "Peer", "Ratio")
    with serving() as (_, http), peer_process(peers) as ask:
        for title, measure in chosen(ROWS, only):
            row(title, *measure(http, ask, scale))
