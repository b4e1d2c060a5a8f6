"""The estimators. Each is one row: a choice of weight, signal and normaliser.

`formula.py` turns a row into a policy's value, and `cdf/curve.py` into the return's distribution.
"""

from dataclasses import dataclass

from estimators.core import transforms
from estimators.core.schemes import EVENTS, MARGINAL_FIELDS, Scheme
from estimators.core.transforms import WeightTransform
from estimators.errors import DataError, suggest
from estimators.fields import VALUES


@dataclass(frozen=True)
class Estimator:
    """With `model`, y is the residual δ and the baseline is the model's value; else y = r.

    With `normalised`, Z_t = Σ_i W_it; else Z_t = n. No `weight` leaves the baseline alone.
    """

    name: str
    title: str
    reference: str
    weight: Scheme | None
    model: bool = False
    normalised: bool = False
    transform: WeightTransform | None = None
    # k, where the estimator fixes it in place of `n_step_pdis`.
    k: int | None = None
    # Whether the sum is a blend of its partial sums, with weights chosen from the data.
    blended: bool = False

    @property
    def marginal(self) -> bool:
        return self.weight in MARGINAL_FIELDS

    @property
    def coarse(self) -> bool:
        """Whether it weighs a slot's item or an action's group, and not all that was done."""
        return self.weight in EVENTS

    @property
    def whole(self) -> bool:
        """Whether an episode has one weight, for its whole return."""
        return self.weight in ("trajectory", "slot_sum")

    @property
    def slides(self) -> bool:
        """Whether `n_step_pdis` applies."""
        return self.marginal and self.k is None

    @property
    def may_be_biased(self) -> bool:
        """Whether it rests on more than `pscore`, so that its spread may hide a bias."""
        return self.weight is None or self.transform is not None or self.marginal or self.coarse

    def weighs_returns(self, horizon: int) -> bool:
        """Whether it averages whole returns under whole-episode weights, and does no more."""
        whole = self.weight == "trajectory" or (self.weight == "per_decision" and horizon == 1)
        return whole and not (self.model or self.transform)

    @property
    def needs(self) -> tuple[str, ...]:
        """The fields that it reads beside rewards and probabilities. Each can be fitted."""
        marginal = MARGINAL_FIELDS.get(self.weight) if self.weight else None
        return (VALUES,) * self.model + ((marginal,) if marginal else ())

    @property
    def assumptions(self) -> str:
        if self.weight is None:
            return "Q̂ is right at the first step. Its error is bias, which more data leaves as is."
        if self.coarse:
            return _WITHIN_GROUPS if self.model else _ASSUMED[self.weight]
        weights = "pscore and the marginal weights are" if self.marginal else "pscore is"
        text = f"The log tries every action that the target takes, and {weights} right"
        text += ", or else Q̂ is." if self.model else "."
        if self.transform or self.blended:
            text += " It accepts some bias for less variance."
        return text


_ASSUMED = {
    "slot": "A slot's reward depends on its own item alone.",
    "slot_sum": "A list's reward adds over its slots, and the logger fills them independently.",
    "group": "The action's group decides the reward.",
}
_WITHIN_GROUPS = "Q̂ is right about the differences between the actions of a group."
_LI, _SWAMINATHAN = "Li et al., 2018", "Swaminathan et al., 2017"
_MIPS, _OFFCEM = "Saito and Joachims, 2022", "Saito, Ren and Joachims, 2023"
_PRECUP = "Precup, Sutton and Singh, 2000"
_THOMAS = "Thomas and Brunskill, 2016"
_SOPE = "Yuan et al., 2021"
_STATE = f"Liu et al., 2018; {_SOPE}"
_PAIR = f"Uehara, Huang and Jiang, 2020; {_SOPE}"
_SU = "Su et al., 2020"
_METELLI = "Metelli, Russo and Restelli, 2021"
_STEP: Scheme = "per_decision"
_E = Estimator

# fmt: off
_ROWS = [
    _E("dm", "Direct method", "Le, Voloshin and Yue, 2019", None, model=True),
    _E("sm_dm", "Direct method, under its state-marginal name", "Le, Voloshin and Yue, 2019",
       None, model=True),
    _E("tis", "Ordinary importance sampling", _PRECUP, "trajectory"),
    _E("sntis", "Weighted importance sampling", _PRECUP, "trajectory", normalised=True),
    _E("pdis", "Per-decision importance sampling", _PRECUP, _STEP),
    _E("snpdis", "Self-normalised per-decision importance sampling", _PRECUP, _STEP,
       normalised=True),
    _E("dr", "Doubly robust", "Jiang and Li, 2016", _STEP, model=True),
    _E("sndr", "Self-normalised doubly robust", _THOMAS, _STEP, model=True, normalised=True),
    _E("drl", "Double reinforcement learning", "Kallus and Uehara, 2020", "state_action",
       model=True, k=0),
    _E("sm_is", "State-marginal importance sampling", _STATE, "state"),
    _E("sm_snis", "State-marginal self-normalised importance sampling", _STATE, "state",
       normalised=True),
    _E("sm_dr", "State-marginal doubly robust", _STATE, "state", model=True),
    _E("sm_sndr", "State-marginal self-normalised doubly robust", _STATE, "state", model=True,
       normalised=True),
    _E("sam_is", "State-action-marginal importance sampling", _PAIR, "state_action"),
    _E("sam_snis", "State-action-marginal self-normalised importance sampling", _PAIR,
       "state_action", normalised=True),
    _E("sam_dr", "State-action-marginal doubly robust", _PAIR, "state_action", model=True),
    _E("sam_sndr", "State-action-marginal self-normalised doubly robust", _PAIR, "state_action",
       model=True, normalised=True),
    _E("clipped_is", "Importance sampling with clipped weights", "Ionides, 2008", _STEP,
       transform=transforms.CLIP),
    _E("clipped_dr", "Doubly robust with clipped weights", _SU, _STEP, model=True,
       transform=transforms.CLIP),
    _E("switch_dr", "Doubly robust that leaves large weights to the model",
       "Wang, Agarwal and Dudík, 2017", _STEP, model=True, transform=transforms.SWITCH),
    _E("shrinkage_dr", "Doubly robust with optimistic shrinkage", _SU, _STEP, model=True,
       transform=transforms.SHRINK),
    _E("subgaussian_is", "Importance sampling with sub-Gaussian weights", _METELLI, _STEP,
       transform=transforms.SUBGAUSSIAN),
    _E("subgaussian_dr", "Doubly robust with sub-Gaussian weights", _METELLI, _STEP, model=True,
       transform=transforms.SUBGAUSSIAN),
    _E("magic", "A blend of the model and self-normalised doubly robust", _THOMAS, _STEP,
       model=True, normalised=True, blended=True),
    _E("iips", "Item-position importance sampling", _LI, "slot"),
    _E("sniips", "Self-normalised item-position importance sampling", _LI, "slot", normalised=True),
    _E("pseudo_inverse", "Pseudo-inverse", _SWAMINATHAN, "slot_sum"),
    _E("snpi", "Self-normalised pseudo-inverse", _SWAMINATHAN, "slot_sum", normalised=True),
    _E("mips", "Importance sampling of groups", _MIPS, "group"),
    _E("snmips", "Self-normalised importance sampling of groups", _MIPS, "group", normalised=True),
    _E("offcem", "Doubly robust with the weights of groups", _OFFCEM, "group", model=True),
    _E("snoffcem", "Self-normalised doubly robust with the weights of groups", _OFFCEM, "group",
       model=True, normalised=True),
]
_HUANG = "Huang et al., 2021"
_CDF_ROWS = [
    _E("cdf_dm", "Direct method", _HUANG, None, model=True),
    _E("cdf_tis", "Ordinary importance sampling", _HUANG, "trajectory"),
    _E("cdf_sntis", "Weighted importance sampling", _HUANG, "trajectory", normalised=True),
    _E("cdf_tdr", "Doubly robust", _HUANG, "trajectory", model=True),
    _E("cdf_sntdr", "Self-normalised doubly robust", _HUANG, "trajectory", model=True,
       normalised=True),
]
# fmt: on

CATALOGUE = {row.name: row for row in _ROWS}
CDF_ESTIMATORS = {row.name: row for row in _CDF_ROWS}


def look_up(name: str, field: str, known: dict[str, Estimator] = CATALOGUE) -> Estimator:
    if name not in known:
        kind = "an estimator" if known is CATALOGUE else "an estimator of a CDF"
        raise DataError(field, f"{name[:80]!r} is not {kind}{suggest(name, known)}")
    return known[name]
