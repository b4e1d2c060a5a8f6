"""One validated log of arrays: what every estimator reads."""

from dataclasses import dataclass

import numpy as np

from estimators.arrays import Array, Coded, Floats, safe_log
from estimators.caching import cached
from estimators.data.episodes import Episodes
from estimators.data.kernels import Kernel, log_kernel
from estimators.errors import DataError
from estimators.runner import fill_rows


@dataclass(frozen=True, eq=False)
class Log:
    """N logged steps, sorted by episode and then by step. Build one with `make_log`.

    Discrete actions are indices from 0, shape (N); continuous ones have shape (N, d). At most one
    of the three `evaluation_policy_*` forms is set. A supplied Q̂ is always in the two value
    columns; `state_action_value_prediction` is kept beside them where it came as a matrix.
    """

    episodes: Episodes
    reward: Floats
    pscore: Floats | None = None
    action: Array | None = None
    continuous: bool = False
    evaluation_policy_action_dist: Floats | None = None
    evaluation_policy_pscore: Floats | None = None
    evaluation_policy_action: Array | None = None
    state_action_value_prediction: Floats | None = None
    logged_action_value_prediction: Floats | None = None
    state_value_prediction: Floats | None = None
    initial_state_value_prediction: Floats | None = None
    state_marginal_importance_weight: Floats | None = None
    state_action_marginal_importance_weight: Floats | None = None
    state: Coded | None = None
    state_features: Floats | None = None
    # The caller's names for the actions and the episodes, where it gave any.
    action_labels: Array | None = None
    trajectory_ids: Array | None = None
    # For a deterministic continuous target: the kernel, and its width in each dimension.
    kernel: Kernel = "gaussian"
    bandwidth: Floats | None = None
    # The names of the fields above that were fitted on this log, not supplied.
    fitted: frozenset[str] = frozenset()

    def need(self, field: str, purpose: str) -> Array:
        """An array field, or an error that says what it is needed for."""
        value: Array | None = getattr(self, field)
        if value is None:
            raise DataError(field, f"is required for {purpose}")
        return value

    @property
    def smoothed(self) -> bool:
        """Whether the ratios come from a kernel."""
        return self.continuous and self.evaluation_policy_action is not None

    @cached
    def target_probability(self) -> Floats:
        """π(a_t|s_t) of the logged action, shape (N). Not defined where `smoothed`."""
        if self.evaluation_policy_pscore is not None:
            return self.evaluation_policy_pscore
        action = self.need("action", "importance weights")
        if self.evaluation_policy_action is not None:
            return np.equal(action, self.evaluation_policy_action).astype(np.float64)
        return pick(self.need("evaluation_policy_action_dist", "importance weights"), action)

    @cached
    def log_ratio(self) -> Floats:
        """log c_t, shape (N): −∞ where the target never takes the logged action."""
        pscore = self.need("pscore", "importance weights")
        if self.smoothed:
            gap = self.need("evaluation_policy_action", "a kernel") - self.need(
                "action", "a kernel"
            )
            ratio = log_kernel(self.kernel, gap, self.need("bandwidth", "a kernel"))
            return ratio - safe_log(pscore)
        # Dividing first keeps a ratio of exactly 1 exact; `make_log` rules out an overflow.
        target = self.target_probability
        return fill_rows(
            lambda rows: safe_log(np.divide(target[rows], pscore[rows], dtype=np.float64)),
            len(pscore),
        )

    @cached
    def initial_value(self) -> Floats:
        """The model's value of each episode's first state, shape (n)."""
        # Supplied values do not belong to a Q̂ that was fitted here, and would bias its correction.
        refitted = "state_value_prediction" in self.fitted
        if self.initial_state_value_prediction is not None and not refitted:
            return self.initial_state_value_prediction
        values = self.need("state_value_prediction", "a model-based estimate")
        return values[self.episodes.starts].astype(np.float64, copy=False)


def pick(matrix: Array, columns: Array) -> Floats:
    """matrix[i, columns[i]] for each row i."""

    def run(rows: slice) -> Floats:
        cells = np.arange(0, matrix[rows].size, matrix.shape[1])
        cells += columns[rows]
        return matrix[rows].reshape(-1).take(cells)

    return fill_rows(run, len(matrix), min(matrix.shape[1], 8))
