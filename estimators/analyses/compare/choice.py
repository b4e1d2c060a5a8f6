"""Each policy's estimator, which does not depend on what other policies there are."""

from collections.abc import Mapping
from math import inf

from estimators.analyses.preparation import allowed_estimators
from estimators.analyses.settings import Settings
from estimators.core.catalogue import CATALOGUE, Estimator
from estimators.core.schemes import make_weights
from estimators.data.log import only_marginals
from estimators.data.policy import Policy
from estimators.diagnostics.recommendation import Option, pick
from estimators.diagnostics.rules import LOW_SIZE
from estimators.errors import naming
from estimators.inference.methods import suited
from estimators.nuisance.process.suiting import may_suit


def allowed_for_all(
    policies: Mapping[str, Policy], named: list[Estimator] | None, settings: Settings
) -> list[Estimator]:
    """The named estimators, once every policy can run them; by default, all that every one can."""
    rows = list(CATALOGUE.values()) if named is None else named
    for name, policy in policies.items():
        with naming(name):
            allowed = allowed_estimators(policy, named, settings)
        rows = [row for row in rows if row in allowed]
    return rows


def choose_estimator(
    policy: Policy, named: list[Estimator] | None, settings: Settings
) -> Estimator:
    """By default, weights that assume nothing but `pscore`, unless they are too thin and marginal
    ones are to be had. The choice never looks at a reward.
    """
    rows, log = allowed_estimators(policy, named, settings), policy.log
    rows = suited(rows, log, settings.gamma, settings, named=named is not None)
    if named is not None:
        return rows[0]
    if not rows:
        raise only_marginals(log, f"ci {settings.ci}")
    rows = [row for row in rows if row.normalised]
    if not log.outlook and (policy.slates or any(row.coarse for row in rows)):
        return _least_assuming(policy, rows, settings)
    thin = any(row.marginal for row in rows) and _is_thin(policy, settings)
    options = [
        Option(row, "caution" if thin and not row.marginal else "ok", may_be_biased=row.marginal)
        for row in rows
    ]
    return CATALOGUE[pick(options)[0] or ""]


def _least_assuming(policy: Policy, rows: list[Estimator], settings: Settings) -> Estimator:
    """Of rankings or groups: weights that assume nothing, or coarser ones if those are thin."""
    thin = not policy.joint
    if policy.joint and not settings.fit.pscore:
        size = make_weights(policy, "trajectory").by_unit.least_size
        thin = size < min(LOW_SIZE, policy.log.design.effective_n / 2)
    exact = ["trajectory", "per_decision"][:: 1 if policy.slates else -1]
    order = ["slot", "slot_sum", "group"] * thin + exact
    scheme = next(each for each in order if any(row.weight == each for row in rows))
    return CATALOGUE[pick([Option(row) for row in rows if row.weight == scheme])[0] or ""]


def _is_thin(policy: Policy, settings: Settings) -> bool:
    log = policy.log
    # A model of the process pays as soon as the weights cost half the log, or cannot be judged.
    pooled = may_suit(log, settings.fit) and not policy.nuisances.has_marginals
    if log.episodes.horizon == 1 or policy.smoothed or settings.fit.pscore:
        return pooled
    size = make_weights(policy, "trajectory").by_unit.least_size
    return size < min(inf if pooled else LOW_SIZE, log.design.effective_n / 2)
