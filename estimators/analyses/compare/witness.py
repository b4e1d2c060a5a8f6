"""The estimate whose spread a policy's gain is judged by, where its own may hide a bias.

With enough data, the bias of a model, of tamed weights or of marginal weights would alone be called
a gain. A gain's error can be far less than the value's, so even an "ok" row needs its witness.
"""

from bisect import bisect_left
from dataclasses import replace

from estimators.analyses.scoring import Scored, ScoredPolicy
from estimators.analyses.settings import Settings
from estimators.core.catalogue import CATALOGUE, Estimator
from estimators.core.weights import Scheme
from estimators.diagnostics.evidence import Evidence


def needs_witness(estimator: Estimator) -> bool:
    return estimator.weight is None or estimator.transform is not None or estimator.marginal


def find_witness(policy: ScoredPolicy, settings: Settings) -> Scored:
    """`sndr` or `snpdis`, which rest on pscore alone.

    Where their weights are too thin and the row has marginal ones, those serve for the distant past
    only: what a state hides of the past fades with each true ratio after it.
    """
    row, evaluator = policy.rows[0], policy.evaluator
    modelled = row.estimator.model and evaluator.log.state_value_prediction is not None
    estimator = CATALOGUE["sndr" if modelled else "snpdis"]
    scheme, horizon = _marginal_scheme(row), evaluator.log.episodes.horizon

    def is_thin(scheme: Scheme, k: int) -> bool:
        weights = evaluator.weights(scheme, k, keep=False)
        return bool(Evidence(policy, settings).overlap(weights).size_reasons)

    least = row.n_step_pdis or 0
    if scheme is None or least >= horizon or not is_thin("per_decision", 0):
        return Scored(estimator, evaluator.score(estimator))
    k = least + bisect_left(range(least + 1, horizon), True, key=lambda k: is_thin(scheme, k))
    estimator = replace(estimator, weight=scheme)
    return Scored(estimator, evaluator.score(estimator, k), n_step_pdis=k)


def _marginal_scheme(row: Scored) -> Scheme | None:
    if row.estimator.weight is None and row.score.weights is not None:
        return "state_action"  # The interval of a fitted model rests on these.
    return row.estimator.weight if row.estimator.marginal else None
