"""Several loggers as one: their mixture, at their shares of the log.

Weights against the mixture are the balanced ones (Agarwal et al., 2017; Kallus, Saito and Uehara,
2021). They are bounded wherever any logger with a fair share explores.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from estimators.arrays import Floats, Ints, pick, relative, safe_log
from estimators.data import checks
from estimators.data.actions import spelt
from estimators.data.design import Design
from estimators.errors import DataError, missing, suggest
from estimators.fields import EACH_LOGGER, LOGGER_ID


def balanced(design: Design, pscores: Floats) -> Floats:
    """The mixture's chance of each logged action. One logger makes a whole episode, so each counts
    by how likely it is to have made the steps before.
    """
    episodes, shares = design.episodes, _shares(design)
    if episodes.horizon == 1:
        return np.asarray(pscores @ shares)
    mixture, log_shares = np.empty(episodes.n_steps), safe_log(shares)[:, None, None]
    for panel in episodes.panels:
        chances = np.array([panel.take(column) for column in pscores.T])
        before = np.zeros_like(chances)
        np.cumsum(safe_log(chances[:, :-1]), axis=1, out=before[:, 1:])
        belief = relative(before + log_shares)
        panel.put(mixture, (belief * chances).sum(axis=0) / np.maximum(belief.sum(axis=0), 1))
    return mixture


def authorship(design: Design, pscores: Floats) -> Floats:
    """(episodes, loggers): the chance that each made the episode, to go by its actions."""
    logs = np.array([design.episodes.sum(safe_log(column)) for column in pscores.T])
    belief = relative(logs + safe_log(_shares(design))[:, None])
    return np.asarray((belief / belief.sum(axis=0)).T)


def _shares(design: Design) -> Floats:
    assert design.logger is not None
    totals = np.bincount(design.logger.codes, design.weight, len(design.logger.labels))
    return np.asarray(totals / design.n, dtype=np.float64)


def read_pscores(given: Any, design: Design, continuous: bool, n_rows: int) -> Floats:
    """A column for each logger of the design, in the caller's row order."""
    if design.logger is None:
        raise missing(LOGGER_ID, f"is required with {EACH_LOGGER}: which logger made each episode")
    if not isinstance(given, Mapping):
        raise DataError(EACH_LOGGER, "must map each logger's name to its chance of every row")
    known = dict(zip(spelt(np.array(list(map(str, given)))), given, strict=True))
    columns = []
    for name in spelt(design.logger.labels):
        if name not in known:
            problem = f"lacks the logger {name[:80]!r}, which {LOGGER_ID} names"
            raise DataError(EACH_LOGGER, problem + suggest(name, known))
        field = f"{EACH_LOGGER}.{known[name]}"
        read = checks.densities if continuous else checks.probabilities
        columns.append(read(field, given[known[name]]))
        checks.same_length(field, columns[-1], n_rows, "reward")
    return np.column_stack(columns).astype(np.float64, copy=False)


def own_pscore(design: Design, pscores: Floats, origin: Ints) -> Floats:
    """Each row's chance under the logger that made it."""
    assert design.logger is not None
    logger = np.repeat(design.logger.codes, design.episodes.lengths)
    own = pick(pscores, logger)
    if own[row := int(own.argmin())] < checks.SMALLEST_PSCORE:
        name = str(design.logger.labels[logger[row]])[:80]
        problem = f"gives the logger {name!r} no chance of an action that it took"
        raise DataError(EACH_LOGGER, problem, int(origin[row]))
    return own
