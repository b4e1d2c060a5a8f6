"""From a policy and the names of estimators to its values: check, fit what is missing, and tune."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, get_args

import numpy as np

from estimators.analyses.defaults import is_apt
from estimators.analyses.reach import check_reach, reads_process, takes_process
from estimators.analyses.settings import Settings
from estimators.arrays import Floats
from estimators.core import tuning
from estimators.core.catalogue import CATALOGUE, Estimator, look_up
from estimators.core.formula import Evaluator, PolicyValue
from estimators.core.rivals import yields_to_ratios
from estimators.core.schemes import EVENTS
from estimators.core.selection import Candidate
from estimators.cost import Cost, cost
from estimators.data import checks
from estimators.data.kernels import Kernel
from estimators.data.log import Log, only_marginals
from estimators.data.marginals import marginals, ranked_cells
from estimators.data.policy import Policy, Smoothed
from estimators.data.rankings import MOST_CELLS, Ranked
from estimators.diagnostics.evidence import Evidence
from estimators.diagnostics.rules import GRAVE_SHARE
from estimators.errors import DataError, missing
from estimators.fields import CANDIDATES, INITIAL, MARGINALS, MODELS, PAIR_WEIGHT, Q_MATRIX, VALUES
from estimators.nuisance.checks import (
    check_fit,
    check_process,
    check_pscore_fit,
    fit_cost,
    process_cost,
    pscore_cost,
    with_some_state,
)
from estimators.nuisance.folds import Folds
from estimators.nuisance.learners import is_tabular
from estimators.nuisance.options import FitOptions
from estimators.nuisance.pipeline import fit_nuisances, fit_process, fit_pscore
from estimators.runner import Runner


class Prepared(NamedTuple):
    """A policy's value by each estimator. `bandwidths` are those that "auto" chose from."""

    evidence: Evidence
    values: list[PolicyValue]
    bandwidths: list[Candidate]

    @property
    def policy(self) -> Policy:
        """With all that was fitted or chosen filled in."""
        return self.evidence.evaluator.policy

    @property
    def bandwidth(self) -> list[float] | None:
        widths = self.policy.bandwidth if isinstance(self.policy, Smoothed) else None
        return None if widths is None else widths.tolist()


def with_pscore(log: Log, named: list[Estimator] | None, settings: Settings) -> Settings:
    """A model's own value needs no `pscore`. One is then fitted, to check the model by."""
    if log.pscore is None and log.marginal_pscore is not None and not settings.fit.pscore:
        return settings
    if log.pscore is None and named and all(row.weight is None for row in named):
        settings = replace(settings, fit=replace(settings.fit, pscore=True))
        check_pscore_fit(with_some_state(log))
    else:
        check_pscore(log, settings)
    return settings


def check_pscore(log: Log, settings: Settings) -> None:
    if settings.fit.pscore:
        check_pscore_fit(log)
    elif log.pscore is None:
        raise missing(
            "pscore",
            "is required: the chance that the logging policy gave each logged action. If it was"
            ' not recorded, give state or state_features and set "fit": {"pscore": true}, or ask'
            " for the estimator dm",
        )


def check_kernel(policies: Collection[Policy], settings: Settings) -> None:
    """A kernel applies to those of the policies that need one, and some must."""
    smoothed = [policy for policy in policies if policy.smoothed]
    for name in ("kernel", "bandwidth"):
        if getattr(settings, name) is not None and not smoothed:
            raise DataError(
                name,
                "applies only to a deterministic target over continuous actions: set action_type to"
                f' "continuous" and give evaluation_policy_action, or leave {name} out',
            )
    if settings.kernel not in (None, *get_args(Kernel)):
        raise DataError("kernel", f"must be one of {', '.join(get_args(Kernel))}")
    for policy in smoothed[:1]:
        _given_widths(policy, settings)


def _given_widths(policy: Policy, settings: Settings) -> Floats | None:
    if settings.bandwidth is None or isinstance(settings.bandwidth, str):
        return None
    dimensions = policy.column.shape[1]
    widths = checks.numbers(
        "bandwidth", np.atleast_1d(settings.bandwidth), low=1e-100, problem="must be above 0"
    )
    if len(widths) not in (1, dimensions):
        raise DataError(
            "bandwidth", f"has {len(widths)} widths, but action has {dimensions} dimensions"
        )
    return np.broadcast_to(widths, dimensions)


def named_estimators(names: Sequence[str] | None, field: str) -> list[Estimator] | None:
    if names is not None and not names:
        raise DataError(field, "is empty: name at least one, or leave it out")
    return None if names is None else [look_up(name, field) for name in dict.fromkeys(names)]


def allowed_estimators(
    policy: Policy, named: list[Estimator] | None, settings: Settings
) -> list[Estimator]:
    """The named estimators, once it is sure that they can run; by default, all that can."""
    if policy.slates and policy.log.outlook:
        raise DataError("horizon", "lies past the logged slots, of which a ranking says nothing")
    if named is None:
        if policy.log.outlook:
            check_process(policy, settings.fit)
        rows = [row for row in CATALOGUE.values() if _is_default(row, policy, settings)]
        return rows or allowed_estimators(policy, [CATALOGUE["snpdis"]], settings)
    for row in named:
        _check(row, policy, settings)
    return named


def _is_default(row: Estimator, policy: Policy, settings: Settings) -> bool:
    if row.blended or (row.transform and settings.threshold is None):
        return False  # These trade bias for variance, which a user should ask for.
    try:
        _check(row, policy, settings)
    except DataError:
        return False
    return is_apt(row, policy)


def _check(row: Estimator, policy: Policy, settings: Settings) -> None:
    threshold, log = settings.threshold, policy.log
    if row.transform and isinstance(threshold, int | float) and threshold > row.transform.largest:
        raise DataError("threshold", f"must be at most {row.transform.largest:g} for {row.name}")
    if log.outlook:
        check_process(policy, settings.fit)
        check_reach(row, policy)
        return
    lacking = _lacking([row], policy)
    if not policy.joint and (lacking or not row.coarse or settings.confounding > 1):
        raise only_marginals(log, "confounding" if settings.confounding > 1 else row.name)
    if row.weight in EVENTS:
        marginals(policy, EVENTS[row.weight])
    if lacking and not log.has_states:
        name = Q_MATRIX if VALUES in lacking else min(lacking)
        problem = f"is required for {row.name}. Or give state or state_features, and it is fitted"
        raise missing(name, problem)
    if lacking and isinstance(policy, Ranked) and log.episodes.n_steps * policy.width > MOST_CELLS:
        problem = f"is required to fit a model for {row.name}: there are too many items to rank"
        raise missing(CANDIDATES, problem)
    if lacking:
        check_fit(policy, lacking, settings.fit)


def fields_read(rows: Sequence[Estimator], present: Collection[str]) -> set[str]:
    """The models that these estimators read, of a policy that has those `present`."""
    fields: set[str] = set()
    for row in rows:
        if row.weight is None and INITIAL in present:
            continue
        fields.update(row.needs)
        if row.weight is None and VALUES not in present:
            fields.add(PAIR_WEIGHT)  # The interval of a fitted value needs them.
    return fields


def _lacking(rows: Sequence[Estimator], policy: Policy) -> set[str]:
    """The fields to fit."""
    present = set(filter(policy.nuisances.has, (VALUES, INITIAL, *MARGINALS)))
    return fields_read(rows, present) - present


def _may_model_process(policy: Policy, rows: Sequence[Estimator], settings: Settings) -> bool:
    """Where it bears on the other rows' Q̂, it is fitted for those too, so that no row depends on
    which others were asked for.
    """
    if _without_trees(policy, settings.fit) is settings.fit:
        rows = list(filter(reads_process, rows))
    wanted = (
        _lacking(rows, policy) and not policy.slates and takes_process(policy, policy.log, settings)
    )
    return bool(policy.log.outlook or wanted)


def _without_trees(policy: Policy, options: FitOptions) -> FitOptions:
    """Beside a model of the process, they would double the time for rows of little use."""
    on_features = options.value_method == "auto" and policy.log.state is None
    return replace(options, value_method="ridge") if on_features else options


def _others(rows: Sequence[Estimator]) -> list[Estimator]:
    return [row for row in rows if not reads_process(row)]


def _costs(policy: Policy, rows: Sequence[Estimator], settings: Settings) -> list[Cost]:
    """To fit the logging policy, the process and the other models, and to judge the values."""
    log, process, options = policy.log, Cost(), settings.fit
    lacking = _lacking(rows, policy)
    if _may_model_process(policy, rows, settings):
        process, lacking = process_cost(log, options), _lacking(_others(rows), policy)
        options = _without_trees(policy, options)
    passes = 4 + len(tuning.WIDTHS) * (policy.smoothed and settings.bandwidth in (None, "auto"))
    for row in rows:
        searched = row.transform and settings.threshold in (None, "auto")
        passes += 1 + tuning.MOST_THRESHOLDS * bool(searched or row.blended)
        if row.slides and settings.n_step_pdis == "auto":
            passes += min(log.episodes.horizon, tuning.MOST_KS)
    slots = log.episodes.horizon * any(row.coarse or policy.slates for row in rows)
    pooling = 4 if log.design.clustered else 1
    return [
        pscore_cost(log, settings.fit) if settings.fit.pscore and not log.pscore_fit else Cost(),
        process,
        fit_cost(log, lacking, options) if lacking else Cost(),
        cost(calls=passes, cells=passes * pooling * log.episodes.n_steps, sorted=log.design.n / 2)
        + cost(cells=1.5 * slots * ranked_cells(policy)),
    ]


def preparation_cost(policy: Policy, rows: Sequence[Estimator], settings: Settings) -> Cost:
    return sum(_costs(policy, rows, settings), Cost())


def prepare(
    policy: Policy,
    rows: Sequence[Estimator],
    settings: Settings,
    seed: int,
    runner: Runner,
    shared: dict[Any, Any] | None = None,
    like: Evidence | None = None,
) -> Prepared:
    """Fit once what the estimators lack, and value the policy by each. `shared` keeps
    what serves the log's other policies too, and `like` is of this policy by another metric.
    """
    logging = modelling = fitting = valuing = runner
    if runner.heard:
        costs = (each.seconds for each in _costs(policy, rows, settings))
        logging, modelling, fitting, valuing = runner.split(*costs)
    # First, since the kernel's width and the other models depend on it.
    if settings.fit.pscore and not policy.log.pscore_fit:
        policy = replace(policy, log=fit_pscore(policy.log, settings.fit, seed, logging))
    policy, bandwidths = _with_kernel(policy, settings)
    unfitted, options = rows, settings.fit
    if _may_model_process(policy, rows, settings):
        folds = Folds(policy, options, seed, {} if shared is None else shared)
        if modelled := _with_process(folds, rows, settings.gamma, modelling):
            policy, unfitted, options = modelled, _others(rows), _without_trees(policy, options)
    if lacking := _lacking(unfitted, policy):
        policy = fit_nuisances(policy, lacking, options, settings.gamma, seed, fitting)
    evaluator, values = Evaluator(policy, settings.gamma, like.evaluator if like else None), []
    for row in rows:
        values.append(_value(evaluator, row, settings))
        valuing.progress(len(values) / len(rows))
    return Prepared(Evidence(evaluator, settings.return_range, like), values, bandwidths)


def _with_process(
    folds: Folds, rows: Sequence[Estimator], gamma: float, runner: Runner
) -> Policy | None:
    """None where the log speaks against one process, and models of each step can stand in."""
    read = fields_read(list(filter(reads_process, rows)), ())
    # Other rows may need a Q̂ of each step, which is then what that name reports.
    values = INITIAL if any(row.model for row in _others(rows)) else VALUES
    fields = [values if field == VALUES else field for field in MODELS if field in read]
    policy, options = fit_process(folds, gamma, runner, fields), folds.options
    if policy.log.outlook or options.value_method == "dynamics":
        return policy
    value = Evaluator(policy, gamma).value(CATALOGUE["sm_sndr"])
    assert value.process is not None
    # A sparse table does better with shrinkage, and with true ratios for what it lacks.
    sparse = is_tabular(policy.log, options.value_method) and value.process.unseen > GRAVE_SHARE
    # A state that hides something seems to drift too, and models of each step do it no better.
    hides = value.process.remembers and policy.log.state is not None
    drifts = value.process.drifts and not (options.pool_steps or hides)
    unfit = sparse or drifts or value.process.unchecked or yields_to_ratios(value)
    return None if unfit else policy


def _with_kernel(policy: Policy, settings: Settings) -> tuple[Policy, list[Candidate]]:
    if not isinstance(policy, Smoothed) or policy.bandwidth is not None:
        return policy, []
    widths = _given_widths(policy, settings)
    policy = replace(policy, kernel=settings.kernel or "gaussian", bandwidth=widths)
    return tuning.tune_bandwidth(policy, settings.gamma) if widths is None else (policy, [])


def _value(evaluator: Evaluator, row: Estimator, settings: Settings) -> PolicyValue:
    k, threshold = settings.n_step_pdis, settings.threshold
    if row.slides:
        return tuning.tune_k(evaluator, row) if k == "auto" else evaluator.value(row, k)
    if not row.transform:
        return evaluator.value(row)
    if threshold is None or threshold == "auto":
        return tuning.tune_threshold(evaluator, row)
    return evaluator.value(row, threshold=threshold)
