"""Whether a policy of scores draws afresh at each step, or places each item at most once."""

from dataclasses import replace

import numpy as np

from estimators.arrays import Array, Floats, Ints, safe_log
from estimators.data.choosing import Rule, Softmax
from estimators.data.lists import Lists
from estimators.data.log import Log
from estimators.data.offers import Offer
from estimators.data.rankings import MOST_CELLS, Ranked, first_repeat
from estimators.data.sparse import OnLists, tabled
from estimators.errors import DataError, missing
from estimators.fields import CANDIDATES

# Were actions drawn afresh at each step, so many repeats would be expected. None is then no chance.
_TELLING_REPEATS = 10
# The logit of an item that is placed only once no other is left.
_NO_CHANCE = -1e4
_RANKING = (
    "Each episode was read as a ranking, in which a slot chooses among the items not yet placed. If"
    " an action may be taken twice, set ranking to false."
)


def choosing_from(log: Log, name: str, offer: Offer, scores: Floats | None, rule: Rule) -> OnLists:
    """`scores` are laid out as the offer's lists are; with none, all are alike."""
    if _may_rank(log, name):
        steady = _one_list_an_episode(log, offer, scores)
        if log.ranking or _seems_ranked(log, offer, scores, steady is not None):
            policy = _ranking(log, name, steady or offer, scores, rule, steady is not None)
            return replace(policy, slates=True, notes=() if log.ranking else (_RANKING,))
    return tabled(log, offer, _chances(offer.lists, scores, rule))


def drawing_from(log: Log, name: str, offer: Offer, chances: Floats) -> OnLists:
    """Chances that stay the same down a ranking are its first slot's: the later slots draw from
    what is left, in proportion.
    """
    if _may_rank(log, name) and (steady := _one_list_an_episode(log, offer, chances)):
        logits = np.maximum(safe_log(chances), _NO_CHANCE)
        if log.ranking or _seems_ranked(log, offer, logits, steady=True):
            return choosing_from(log, name, steady, logits, Softmax(1))
    return tabled(log, offer, chances)


def _may_rank(log: Log, name: str) -> bool:
    if log.episodes.horizon == 1 or log.ranking is False:
        return False
    return log.ranking or first_repeat(log.episodes, log.need("action", name)) is None


def _ranking(
    log: Log, name: str, offer: Offer, scores: Floats | None, rule: Rule, steady: bool
) -> OnLists:
    assert log.given is not None
    if offer.place.min() < 0:
        shown = log.given.actions.name(log.need("action", name)[offer.place.argmin()])
        raise DataError(f"{name}.actions", f"lacks {shown}, which was shown")
    if not steady:
        offer, scores = _without_placed(log, offer, scores)
        return tabled(log, offer, _chances(offer.lists, scores, rule))
    if (
        scores is not None
        and offer.lists.lengths[offer.which[log.episodes.starts]].sum() > MOST_CELLS
    ):
        problem = f"would rank {offer.lists.width:,} items for each of {log.episodes.n:,} lists"
        raise DataError(name, f"{problem}: give {CANDIDATES}", kind="too_large")
    return Ranked.of(log, offer, rule, scores)


def _seems_ranked(log: Log, offer: Offer, scores: Floats | None, steady: bool) -> bool:
    """Of episodes that repeat no action, where the request does not say."""
    widths = offer.lists.lengths[offer.which]
    if log.marginal_pscore is not None:
        return True
    last = widths - log.episodes.step == 1
    if steady and log.pscore is not None and (log.pscore[last] < 0.99).any():
        return False  # In a ranking, the one item that is left is certain.
    telling = float((log.episodes.step / widths).sum()) > _TELLING_REPEATS
    if steady:
        return telling or scores is not None or len(offer.lists) > 1
    if telling and np.isinf(_without_placed(log, offer, scores)[1]).any():
        raise missing(
            "ranking",
            "must be given, as no episode repeats an action, yet the scores or the candidates"
            " change within episodes. Set it to true if an item cannot be placed twice, and to"
            " false if it can",
        )
    return False


def _chances(lists: Lists, scores: Floats | None, rule: Rule) -> Floats:
    if scores is None:
        return np.repeat(1 / lists.lengths, lists.lengths)
    return lists.holding(scores).mapped(rule.chances)


def _one_list_an_episode(log: Log, offer: Offer, scores: Floats | None) -> Offer | None:
    """The offer with each episode's first list in all its rows, if that changes nothing."""
    episodes, lists = log.episodes, offer.lists
    first = np.repeat(offer.which[episodes.starts], episodes.lengths)
    later = np.flatnonzero(first != offer.which)
    own, top = offer.which[later], first[later]
    if (lists.lengths[own] != lists.lengths[top]).any():
        return None

    def alike(run: Ints) -> Array:
        pairs = ((lists.block(own[run], x), lists.block(top[run], x)) for x in layers)
        return np.array(all(np.array_equal(a, b) for a, b in pairs))

    layers = [lists.values] if scores is None else [scores, lists.values]
    return replace(offer, which=first) if lists.each(own, alike, bool).all() else None


def _without_placed(log: Log, offer: Offer, scores: Floats | None) -> tuple[Offer, Floats]:
    """A list for each row, in which the items of the slots above score −∞."""
    lists, step, every = offer.lists[offer.which], log.episodes.step, np.arange(len(offer.which))
    cells = (
        np.zeros(len(lists.values)) if scores is None else scores[offer.lists.cells(offer.which)]
    )
    for back in range(1, log.episodes.horizon):
        rows = np.flatnonzero(step >= back)
        place = lists.place(rows, log.need("action", "a ranking")[rows - back])
        cells[(lists.starts[rows] + place)[place >= 0]] = -np.inf
    return Offer(lists, every, offer.place), cells
