"""The estimators of the return's distribution. Each is one row, as for the policy value.

F(m) = mean of Σ_a π(a|s_0) H(m; s_0, a)  +  Σ_i W_i (1{G_i ≤ m} − H(m; s_0, a_0)) / Z
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class CdfEstimator:
    """Without `model`, H is 0. Without `weighted`, the second term is left out.

    With `normalised`, Z = Σ W; else Z = n.
    """

    name: str
    model: bool
    weighted: bool = True
    normalised: bool = False


CDF_ESTIMATORS = {
    row.name: row
    for row in (
        CdfEstimator("cdf_dm", model=True, weighted=False),
        CdfEstimator("cdf_tis", model=False),
        CdfEstimator("cdf_sntis", model=False, normalised=True),
        CdfEstimator("cdf_tdr", model=True),
        CdfEstimator("cdf_sntdr", model=True, normalised=True),
    )
}

DEFAULT_LEVELS = (0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95)
DEFAULT_CDF_ROWS = 1000
