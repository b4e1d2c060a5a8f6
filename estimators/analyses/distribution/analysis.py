"""A request for distributions, from its checks to its result."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from estimators.analyses.distribution.results import BehaviorRisk, Distribution, Distributions
from estimators.analyses.estimate import sizes
from estimators.analyses.preparation import (
    Prepared,
    check_kernel,
    check_pscore,
    preparation_cost,
    prepare,
)
from estimators.analyses.reach import horizon_of, reaching
from estimators.analyses.settings import Settings
from estimators.analyses.task import Task, seed_or_drawn
from estimators.core.catalogue import CATALOGUE, CDF_ESTIMATORS, Estimator, look_up
from estimators.core.cdf.support import Support
from estimators.cost import Cost, cost, resampling_cost
from estimators.data.log import Log
from estimators.data.policy import Listed, Policy
from estimators.diagnostics.recommendation import Option, pick
from estimators.diagnostics.wording import WITH_FEW_REMEDIES, Wording, advised, explain
from estimators.errors import DataError, missing, require
from estimators.fields import VALUES
from estimators.inference.infer import infer
from estimators.nuisance.checks import check_fit, return_model_cost
from estimators.runner import Result, Runner, beside, map_chunks

if TYPE_CHECKING:
    from estimators.analyses.distribution.estimation import Estimation
    from estimators.core.cdf.models import Model

WORDING = WITH_FEW_REMEDIES | advised(
    overflow="read cdf_sntis or cdf_sntdr",
    contradicted_model="read cdf_sntdr, or mend return_model",
    unconfirmed_model="read cdf_sntdr",
)
WORDING["impossible_value"] = Wording(
    "The estimated CDF strays far outside [0, 1] before it is clipped",
    "read cdf_sntis, and check the model if there is one",
)
# The steps of a point mass add more noise to F than they take away.
_POINT_MASS_ERROR = 1.2
_LARGE_LOG = 50_000


@dataclass(frozen=True, kw_only=True)
class Asked:
    """`return_model` maps `state`, `value`, `probability` and perhaps `action` to columns."""

    levels: Sequence[float] = (0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95)
    return_model: Mapping[str, Any] | None = None
    max_cdf_rows: int = 1000


def estimate_distributions(
    log: Log,
    estimators: Sequence[str] | None = None,
    *,
    levels: Sequence[float] = Asked.levels,
    return_model: Mapping[str, Any] | None = None,
    max_cdf_rows: int = Asked.max_cdf_rows,
    random_state: int | None = None,
    runner: Runner | None = None,
    **settings: Any,
) -> Distributions:
    """The return's CDF and risk by each estimator; by default, by those that the log allows.

    Of `Settings`, these apply: direction, gamma, horizon, ci, alpha, n_bootstrap_samples, kernel,
    bandwidth and fit.
    """
    asked = Asked(levels=levels, return_model=return_model, max_cdf_rows=max_cdf_rows)
    seed = seed_or_drawn(random_state)
    return plan_distributions(log, estimators, Settings(**settings), asked, seed).run(runner)


def plan_distributions(
    log: Log, estimators: Sequence[str] | None, settings: Settings, asked: Asked, seed: int
) -> Task[Distributions]:
    # These load SciPy, which no other analysis should wait for.
    from estimators.analyses.distribution.estimation import Estimation, curve_cost, model_kind
    from estimators.core.cdf.supplied import supplied_model

    levels = asked.levels
    require(
        ci=(
            settings.resamples or settings.ci is None,
            'be "auto", "bootstrap", or null for points only',
        ),
        levels=(len(levels) and all(0 < level <= 1 for level in levels), "lie in (0, 1]"),
        max_cdf_rows=(asked.max_cdf_rows >= 2, "be at least 2"),
        estimators=(estimators is None or len(estimators), "name at least one, or be left out"),
    )
    settings.refuse_confounding()
    check_pscore(log, settings)
    check_kernel([log.need_target()], settings)
    if asked.return_model is not None:
        require(horizon=(settings.horizon is None, "be left out with a return model of your own"))
    log, (policy,) = reaching(log, [log.need_target()], None, settings, beyond=False)
    supplied = None if asked.return_model is None else supplied_model(policy, asked.return_model)
    kind = model_kind(policy, supplied)
    rows = _allowed(policy, estimators, kind, settings)

    def work(preparing: Runner, resampling: Runner) -> Distributions:
        weighing, fitting = preparing.split(1, 1)
        prepared = prepare(policy, [], settings, seed, weighing)
        support = _support(prepared, settings.gamma)
        estimation = Estimation(
            prepared.evidence, support, settings, levels, supplied, seed, fitting
        )
        return _result(prepared, estimation, rows, asked, resampling)

    listing = cost(rows=min(log.episodes.n, asked.max_cdf_rows))
    curve = curve_cost(log.design, settings, len(levels), 3 * (2 + len(levels)))
    tails = 2 if settings.direction == "lower" else 1  # The upper one has curves of its own.
    models = _model_cost(policy, supplied, kind, settings, tails * sum(row.model for row in rows))
    curves = (curve * tails + listing) * len(rows)
    return Task(work, preparation_cost(policy, [], settings) + curves + models)


def _support(prepared: Prepared, gamma: float) -> Support:
    """The returns are sorted while the weights are made."""
    log, evaluator = prepared.evidence.log, prepared.evidence.evaluator
    sorting = partial(Support.of_log, log, gamma)
    return _meanwhile(log, sorting, lambda: evaluator.named(CATALOGUE["sntis"]).value)


def _meanwhile(log: Log, work: Callable[[], Result], ahead: Callable[[], object]) -> Result:
    """Only a large log repays the hand-over to another core."""
    return beside(work, ahead) if log.episodes.n > _LARGE_LOG else work()


def _allowed(
    policy: Policy, names: Sequence[str] | None, kind: str | None, settings: Settings
) -> list[Estimator]:
    rows = []
    for name in dict.fromkeys(CDF_ESTIMATORS if names is None else names):
        try:
            rows.append(
                _checked(look_up(name, "estimators", CDF_ESTIMATORS), policy, kind, settings)
            )
        except DataError:
            if names is not None:
                raise
    return rows


def _checked(row: Estimator, policy: Policy, kind: str | None, settings: Settings) -> Estimator:
    if row.model and kind == "fitted":
        check_fit(policy, {VALUES}, settings.fit)
    elif row.model and (kind is None or (kind == "point_mass" and not row.weight)):
        other = ", or state_action_value_prediction" if row.weight else ". Q̂ is only its mean"
        raise missing(
            "state",
            f"or state_features is required for {row.name}, to fit a model of the return's"
            f" distribution; or give return_model{other}",
        )
    return row


def _model_cost(
    policy: Policy, supplied: "Model | None", kind: str | None, settings: Settings, n_curves: int
) -> Cost:
    """Of making the model, and of passing the resamples of so many curves through it."""
    if not n_curves:
        return Cost()
    log, n = policy.log, policy.log.episodes.n
    entries = n * (1 + (policy.width if isinstance(policy, Listed) and policy.can_list(n) else 1))
    entries += supplied.chain[0].nnz if supplied else 0
    making, passes = cost(sorted=2 * entries), 1.5
    if kind == "fitted":
        making += return_model_cost(log, settings.fit)
        passes += 3 * settings.fit.folds * (min(len(log.state.labels) / n, 1) if log.state else 0)
    if settings.ci is None:
        return making
    return making + resampling_cost(settings.n_resamples, 0, counts=passes * entries) * n_curves


def _answers(
    estimation: "Estimation", worst: "Estimation", rows: list[Estimator], runner: Runner, most: int
) -> list[Distribution]:
    from estimators.analyses.distribution.answer import Answer

    def points() -> object:
        """Side by side, with the costly models on different cores."""
        curves = [estimation.curve(row) for row in sorted(rows, key=lambda row: row.normalised)]
        map_chunks(lambda curve: curve.obstacle or curve.point, curves)
        return estimation.of_variance

    _meanwhile(estimation.policy.log, points, lambda: estimation.of_weights)
    answers = [Answer(estimation, worst, row) for row in rows]
    statistics = [statistic for answer in answers for statistic in answer.statistics]
    intervals = infer(statistics, estimation.settings, estimation.seed, runner)
    return [answer.row_of(intervals, most) for answer in answers]


def _result(
    prepared: Prepared,
    estimation: "Estimation",
    rows: list[Estimator],
    asked: Asked,
    runner: Runner,
) -> Distributions:
    log, worst = prepared.policy.log, estimation.worst_first()
    answers = _answers(estimation, worst, rows, runner, asked.max_cdf_rows)
    codes = [code for each in answers for code in (*each.reasons, *each.variance_reasons)]
    codes += [code for each in answers for row in each.risk for code in row.reasons]
    return Distributions(
        **sizes(log),
        horizon=horizon_of(log, estimation.settings),
        random_state=estimation.seed,
        behavior_value=log.design.mean(prepared.evidence.evaluator.returns),
        behavior_risk=list(map(BehaviorRisk, map(float, asked.levels), *worst.logged_risk)),
        recommended=pick([_option(answer) for answer in answers if answer.cdf])[0],
        distributions=answers,
        explanations=explain(codes, log.design, WORDING),
        fitted=[*prepared.policy.fits, *estimation.fits],
        bandwidth=prepared.bandwidth,
    )


def _option(answer: Distribution) -> Option:
    """Nothing measures the error of a whole CDF, so a model on its own comes last."""
    row = CDF_ESTIMATORS[answer.estimator]
    error = _POINT_MASS_ERROR if answer.model == "point_mass" else 1.0
    return Option(row, answer.reliability, error if row.weight else np.inf)
