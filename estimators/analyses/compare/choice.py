"""One estimator for all the policies, so that a ranking compares like with like."""

from collections.abc import Mapping, Sequence

from estimators.analyses.compare.candidates import Candidate, naming
from estimators.analyses.scoring import choose_estimators
from estimators.core.catalogue import CATALOGUE, Estimator, look_up
from estimators.core.weights import make_weights
from estimators.errors import DataError
from estimators.inference.infer import suited

_PRODUCTS = ("sndr", "snpdis", "sntis")
_MARGINAL = ("sm_sndr", "sam_sndr", "sm_snis", "sam_snis")
# Under this effective sample size, products of ratios settle little.
_THIN = 50


def allowed_for_all(
    candidates: Mapping[str, Candidate], names: Sequence[str] | None, field: str
) -> list[Estimator]:
    """The named estimators, once every policy can run them; by default, all that every one can."""
    try:
        rows = [look_up(name) for name in dict.fromkeys(CATALOGUE if names is None else names)]
    except DataError as error:
        raise DataError(field, error.message) from None
    for name, candidate in candidates.items():
        with naming(name):
            allowed = choose_estimators(candidate.log, names, candidate.settings)
        rows = [row for row in rows if row in allowed]
    return rows


def choose_estimator(candidates: Mapping[str, Candidate], name: str | None) -> Estimator:
    """By default, weights that assume nothing but `pscore`, unless they are too thin for every
    policy and marginal ones are to be had. The choice never looks at a reward.
    """
    rows = allowed_for_all(candidates, None if name is None else [name], "estimator")
    first = next(iter(candidates.values()))
    rows = suited(rows, first.log, first.settings, named=name is not None)
    if name is not None:
        return rows[0]
    allowed = {row.name for row in rows}
    marginal = allowed.intersection(_MARGINAL) and all(map(_is_thin, candidates.values()))
    order = _MARGINAL if marginal else _PRODUCTS
    return CATALOGUE[next(name for name in order if name in allowed)]


def _is_thin(candidate: Candidate) -> bool:
    log = candidate.log
    if log.episodes.horizon == 1 or log.smoothed or candidate.settings.fit.pscore:
        return False  # Marginal weights add nothing, or the ratios are not known yet.
    size = make_weights(log, "trajectory").effective_sample_size[0]
    return bool(size < min(_THIN, log.episodes.n / 2))
