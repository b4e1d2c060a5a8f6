"""Each policy's estimator, which does not depend on what other policies there are."""

from collections.abc import Mapping
from math import inf

from estimators.analyses.preparation import allowed_estimators
from estimators.analyses.settings import Settings
from estimators.core.catalogue import CATALOGUE, Estimator
from estimators.core.schemes import make_weights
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
    rows = [row for row in rows if row.normalised]
    thin = any(row.marginal for row in rows) and _is_thin(policy, settings)
    options = [
        Option(row, "caution" if thin and not row.marginal else "ok", may_be_biased=row.marginal)
        for row in rows
    ]
    return CATALOGUE[pick(options)[0] or ""]


def _is_thin(policy: Policy, settings: Settings) -> bool:
    log = policy.log
    # A model of the process pays as soon as the weights cost half the log, or cannot be judged.
    pooled = may_suit(log, settings.fit) and not policy.nuisances.has_marginals
    if log.episodes.horizon == 1 or policy.smoothed or settings.fit.pscore:
        return pooled
    size = make_weights(policy, "trajectory").by_unit.least_size
    return size < min(inf if pooled else LOW_SIZE, log.design.effective_n / 2)
