"""Carrying a table of values from one batch of episodes to the next."""

from collections.abc import Callable
from dataclasses import astuple
from hashlib import blake2b
from heapq import nsmallest

import numpy as np

from estimators.analyses.state_values.results import FORMAT_VERSIONS, OTHER_VERSION, Checkpoint
from estimators.analyses.state_values.tables import Table, altered
from estimators.arrays import Label, Range
from estimators.core.formula import Evaluator
from estimators.core.outcomes import Moments
from estimators.core.visits.visits import Visit
from estimators.data.fingerprints import Marks, require_new_batch, with_batch
from estimators.data.log import Log
from estimators.data.policy import Policy
from estimators.diagnostics.dependence import design_effect
from estimators.diagnostics.rules import SEVERITY, judge, verdict
from estimators.diagnostics.support import input_faults
from estimators.errors import DataError
from estimators.inference.tables import WholeLog

# The clusters of least hash are a random sample of all, so a few show whether any share recurs.
_SAMPLED_CLUSTERS = 1024


def checkpoint_of(
    policy: Policy, visit: Visit, gamma: float, before: Checkpoint | None
) -> Callable[[list[Table], Range], Checkpoint]:
    """All that it keeps of whole episodes. The tables and the returns that they saw complete it."""
    design, episodes = policy.log.design, policy.log.episodes
    counts, evaluator = np.array([episodes.n, episodes.n_steps, design.n]), Evaluator(policy, gamma)
    support, effect = evaluator.support, design_effect(policy.log, evaluator.returns)
    whole: WholeLog | None = WholeLog.of(evaluator)
    longest, hashes = episodes.horizon, [*_hashes(policy.log)]
    if before is not None:
        counts += before.n_trajectories, before.n_steps, before.n_units
        support = support + before.support if before.support else support
        whole = before.whole + whole if before.whole and whole else None
        effect = max(effect, before.design_effect)
        longest, hashes = max(longest, before.horizon), hashes + before.cluster_hashes
    n_trajectories, n_steps, n_clusters = counts.tolist()
    batches = with_batch(before.batch_hashes if before else [], policy.log)
    faults = judge(input_faults(evaluator), verdict(before.faults if before else [])).reasons
    marks = Marks.of(policy.log).added_to(before.episode_hashes if before else None)

    def completed(tables: list[Table], seen: Range) -> Checkpoint:
        if before is not None:
            seen = min(seen[0], before.lowest_return), max(seen[1], before.highest_return)
        version = 1 if all(table.is_plain for table in tables) else 2
        return Checkpoint(
            format_version=version,
            gamma=gamma,
            visit=visit,
            n_trajectories=n_trajectories,
            n_steps=n_steps,
            lowest_return=seen[0],
            highest_return=seen[1],
            states=tables[0].saved(version),
            actions=tables[1].saved(version) if len(tables) > 1 else None,
            n_clusters=n_clusters,
            horizon=longest,
            support=support,
            cluster_hashes=nsmallest(_SAMPLED_CLUSTERS, hashes),
            whole=whole,
            design_effect=effect,
            batch_hashes=batches,
            episode_hashes=marks,
            faults=faults,
        )

    return completed


def _hashes(log: Log) -> dict[int, Label]:
    """Of the clusters' names as text, since 7 in one file is "7" in another. JSON holds 48 bits."""
    if (cluster := log.design.cluster) is None:
        return {}
    names = cluster.labels[np.unique(cluster.codes)].tolist()
    texts = (str(name).encode(errors="replace") for name in names)
    hashes = (int.from_bytes(blake2b(text, digest_size=6).digest()) for text in texts)
    return dict(zip(hashes, names, strict=True))


def restore(
    previous: Checkpoint, log: Log, visit: Visit, gamma: float, with_actions: bool
) -> tuple[Table, Table | None]:
    """The earlier tables, once it is sure that this log can be added to them."""
    if (version := previous.format_version) not in FORMAT_VERSIONS:
        raise DataError("previous", OTHER_VERSION)
    for name, now in (("gamma", gamma), ("visit", visit)):
        if (before := getattr(previous, name)) != now:
            raise DataError(
                name, f"is {now}, but previous was made with {before}: set the same, or start anew"
            )
    if with_actions != (previous.actions is not None):
        had = "previous was made without" if with_actions else "previous was made with"
        raise DataError("action", f"must be discrete in every batch or in none, and {had} it")
    _check_totals(previous)
    _check_new_clusters(previous, log)
    require_new_batch(previous.batch_hashes, log)
    if previous.episode_hashes:
        Marks.of(log).require_new(previous.episode_hashes)
    actions = None if previous.actions is None else Table.restored(previous.actions, version, True)
    return Table.restored(previous.states, version, False), actions


def _check_totals(saved: Checkpoint) -> None:
    if not -1e110 <= saved.lowest_return <= saved.highest_return <= 1e110:
        raise altered("a checkpoint with an impossible range of returns")
    counts = 0 < saved.n_units <= saved.n_trajectories <= saved.n_steps <= 10**15
    if not (counts and 0 <= saved.horizon <= saved.n_steps):
        raise altered("a checkpoint with impossible counts")
    if (support := saved.support) is not None:
        sound = 1 <= support.steps <= saved.n_steps and abs(support.excess) < 1e120
        sound &= 1e-16 < support.weight < 1e16
        if not (sound and max(map(abs, astuple(support))) < 1e250):
            raise altered("a checkpoint with an impossible value in support")
    if not (saved.design_effect >= 1 and (saved.whole is None or _is_sound(saved.whole, saved))):
        raise altered("a checkpoint with an impossible summary of its episodes")
    if not SEVERITY.keys() >= set(saved.faults):
        raise altered("a checkpoint with an unknown reason code")


def _is_sound(whole: WholeLog, saved: Checkpoint) -> bool:
    returns, weighty, longest = whole.returns, whole.weighty, whole.longest
    tails = returns.lowest, returns.highest, weighty.lowest, weighty.highest
    sizes = np.concatenate(
        [*(np.array(tail).ravel() for tail in tails), [whole.shift, longest.excess, longest.late]]
    )
    return (
        returns.episodes == longest.episodes == saved.n_trajectories
        and min(longest.count, longest.length, len(returns.lowest), len(returns.highest)) >= 1
        and max(longest.count, longest.length) <= saved.n_steps
        and all(list(tail) == sorted(tail) for tail in tails)
        and bool(np.abs(sizes).max() < 1e120)
        and all(_could_be(moments, saved.n_units) for moments in (returns, weighty))
        and min(longest.mass, returns.masses.powers[1]) > 1e-16
    )


def _could_be(moments: Moments, n_units: int) -> bool:
    """Σ m^p lies between what equal masses give, and what one alone does."""
    powers = moments.masses.powers
    if (len(powers), len(moments.products)) != (6, 5) or not 0 <= powers[1] < 1e31:
        return False
    most = powers[1] ** np.arange(6)
    least = most / float(n_units) ** np.arange(-1, 5)
    return (
        powers[0] == n_units
        and bool(((0.99 * least <= powers) & (powers <= 1.01 * most))[1:].all())
        and max(map(abs, [moments.mean, *moments.products])) < 1e120
        and 0 < moments.scale < 1e120
        and moments.products[1] >= -1e-9 * powers[2]
    )


def _check_new_clusters(previous: Checkpoint, log: Log) -> None:
    """Sums hold no single cluster, so one in two batches would pass for two independent ones."""
    hashes = _hashes(log) if previous.cluster_hashes else {}
    for shared in hashes.keys() & previous.cluster_hashes:
        raise DataError(
            "cluster_id",
            f"cluster {str(hashes[shared])[:80]!r} is in previous too, but a cluster must lie in"
            " one batch. Split the batches by cluster, or send all the episodes in one request",
        )
