"""Our round trip over HTTP on a stored dataset, beside a peer's call in process.

Logs have 10 actions, with Q̂ and ρ supplied. Our interval is the default, and the peers' is their
default, a bootstrap of 10,000 resamples.
"""

from functools import partial
from typing import NamedTuple

from benchmarks.clock import seconds
from benchmarks.served import post, store
from benchmarks.tables import shown, times
from benchmarks.worlds.timed import equal_episodes

INTERVAL, POINT = "estimate_interval", "estimate_policy_value"
CVAR = "estimate_conditional_value_at_risk"
MODULES = {"SCOPE-RL": "scope_rl", "obp": "obp"}


class Race(NamedTuple):
    """`method` is the peer's, and `distance` how far the target is from the logger."""

    work: str
    episodes: int
    steps: int
    names: list
    method: str
    peer: str = "SCOPE-RL"
    distance: float = 0.1

    @property
    def title(self):
        return f"{self.work}, {self.episodes:,} × {self.steps}"

    def log(self, scale):
        return equal_episodes(max(round(scale * self.episodes), 20), self.steps, self.distance)

    def theirs(self, data, ask):
        return ask(f"{MODULES[self.peer]}.seconds", data, self.names, self.method)

    def __call__(self, http, ask, scale):
        data = self.log(scale)
        dataset = store(http, data)
        body = {"dataset_id": dataset, "estimators": self.names, "gamma": 0.99}
        body["ci"] = "auto" if self.method == INTERVAL else None
        route = "/v1/distributions" if self.method == CVAR else "/v1/estimates"
        ours = seconds(partial(post, http, route, json=body))
        http.delete(f"/v1/datasets/{dataset}")
        return faster(ours, self.peer, self.theirs(data, ask))


def faster(ours, peer, theirs):
    """The cells of two times, and of how many times as fast we are."""
    return shown(ours), f"{peer}, {shown(theirs)}", times(theirs / ours)
