"""Logs from obp's own generators, each beside the arguments that obp's estimators take."""

from dataclasses import dataclass, field
from itertools import permutations

import numpy as np
from obp import dataset, ope
from obp.utils import softmax
from sklearn.datasets import load_digits
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression

from benchmarks.peers.calls import split

DIST, Q = "evaluation_policy_action_dist", "state_action_value_prediction"
SEED = 12345  # obp's own default.
ONE_STEP = {
    "dm": ope.DirectMethod,
    "pdis": ope.InverseProbabilityWeighting,
    "snpdis": ope.SelfNormalizedInverseProbabilityWeighting,
    "dr": ope.DoublyRobust,
    "sndr": ope.SelfNormalizedDoublyRobust,
}
SLATES = {
    "tis": ope.SlateStandardIPS,
    "sntis": ope.SelfNormalizedSlateStandardIPS,
    "pdis": ope.SlateRewardInteractionIPS,
    "snpdis": ope.SelfNormalizedSlateRewardInteractionIPS,
    "iips": ope.SlateIndependentIPS,
    "sniips": ope.SelfNormalizedSlateIndependentIPS,
}


@dataclass(frozen=True)
class Pool:
    """Equal logs, one after another. `ours` and `theirs` hold the same rows in each side's form,
    and `common` the arguments of theirs that all logs share.
    """

    ours: dict
    theirs: dict
    estimators: dict
    truth: float
    common: dict = field(default_factory=dict)


def pick(log, *names):
    return {name: log[name] for name in names}


def with_contexts(logs, target, truth):
    """Neither side is given a reward model. obp's is a random forest, cross-fitted on each log."""
    for log in logs:
        model = ope.RegressionModel(RandomForestClassifier(random_state=SEED), target.shape[1])
        shown = pick(log, "context", "action", "reward")
        log["q"] = model.fit_predict(**shown, n_folds=3, random_state=SEED)
    log = {name: np.concatenate([each[name] for each in logs]) for name in (*shown, "pscore", "q")}
    shared = pick(log, "action", "reward", "pscore")
    return Pool(
        shared | {"state_features": log["context"], DIST: target},
        shared | {"action_dist": target[:, :, None], "estimated_rewards_by_reg_model": log["q"]},
        {name: kind() for name, kind in ONE_STEP.items()},
        truth,
    )


def digits(greed, logs, _):
    """The reward is 1 for the right label. With chance `greed`, the logger follows a logistic
    regression; the target follows a random forest with chance 0.9. Else each draws a label evenly.
    """
    x, y = load_digits(return_X_y=True)
    data = dataset.MultiClassToBanditReduction(x / 16, y, LogisticRegression(), greed)
    data.split_train_eval(0.7, SEED)
    target = data.obtain_action_dist_by_eval_policy(RandomForestClassifier(random_state=SEED), 0.9)
    drawn = [data.obtain_batch_bandit_feedback(seed) for seed in range(logs)]
    truth = data.calc_ground_truth_policy_value(target)
    return with_contexts(drawn, np.tile(target[:, :, 0], (logs, 1)), truth)


def bandit(logs, rounds):
    """The logger leans away from the good actions, and the target towards them."""
    data = dataset.SyntheticBanditDataset(
        n_actions=10, dim_context=5, beta=-2.0, reward_function=dataset.logistic_reward_function
    )
    log = data.obtain_batch_bandit_feedback(logs * rounds)
    q, drawn = log["expected_reward"], pick(log, "context", "action", "reward", "pscore")
    target = softmax(10 * q)
    return with_contexts(split(drawn, logs), target, (q * target).sum(axis=1).mean())


def slate_log(structure, rounds, n_items=8, n_slots=3):
    """The generator, its log, and our arrays. The target leans towards items of high reward."""
    data = dataset.SyntheticSlateBanditDataset(
        n_unique_action=n_items,
        len_list=n_slots,
        dim_context=3,
        reward_structure=structure,
        base_reward_function=dataset.logistic_reward_function,
        behavior_policy_function=dataset.linear_behavior_policy_logit,
    )
    log = data.obtain_batch_bandit_feedback(rounds, False)
    shared = {"context": log["context"], "action_context": data.action_context}
    logger = data.behavior_policy_function(**shared, random_state=data.random_state)
    appeal = data.base_reward_function(**shared, random_state=data.random_state)
    logits = {"logger": logger, "target": 0.5 * logger + 3 * appeal}
    return data, log, pick(log, "action", "reward") | logits


def slate_arguments(data, log, target, marginals=False, clip=None):
    """With a `clip` on the logits, obp takes its faster way to the marginals."""
    whole, slot, cascade = data.obtain_pscore_given_evaluation_policy_logit(
        log["action"], target, marginals, clip
    )
    return pick(log, "slate_id", "reward", "position", "pscore", "pscore_cascade") | {
        "evaluation_policy_pscore": whole,
        "evaluation_policy_pscore_item_position": slot,
        "evaluation_policy_pscore_cascade": cascade,
    }


def slot_chances(logits, action):
    """Of each logged item in its slot. obp sums over the same lists, but one round at a time."""
    odds, action = np.exp(logits), action.reshape(len(logits), -1)
    total, chances = odds.sum(axis=1, keepdims=True), np.zeros(action.shape)
    for items in permutations(range(odds.shape[1]), action.shape[1]):
        own = odds[:, items]
        chance = np.prod(own / (total - own.cumsum(axis=1) + own), axis=1, keepdims=True)
        chances += chance * (action == items)
    return chances.ravel()


def slates(structure, logs, rounds):
    data, log, ours = slate_log(structure, logs * rounds)
    theirs = slate_arguments(data, log, ours["target"]) | {
        "pscore_item_position": slot_chances(ours["logger"], log["action"]),
        "evaluation_policy_pscore_item_position": slot_chances(ours["target"], log["action"]),
    }
    # Whole-list weights on the expected rewards of all the logs give the truth.
    weights = theirs["evaluation_policy_pscore"] / log["pscore"]
    truth = np.average(log["expected_reward_factual"], weights=weights) * data.len_list
    return Pool(ours, theirs, {name: kind(data.len_list) for name, kind in SLATES.items()}, truth)


def embeddings(hidden, logs, rounds):
    data = dataset.SyntheticBanditDatasetWithActionEmbeds(
        n_actions=100,
        dim_context=3,
        beta=-1.0,
        reward_function=dataset.logistic_reward_function,
        n_cat_dim=2,
        n_cat_per_dim=5,
        n_unobserved_cat_dim=hidden,
        p_e_a_param_std=3.0,
    )
    log = data.obtain_batch_bandit_feedback(logs * rounds)
    q, embed, p_e_a = log["expected_reward"], log["action_embed"], log["p_e_a"]
    target = 0.9 * (q == q.max(axis=1, keepdims=True)) + 0.1 / 100
    target /= target.sum(axis=1, keepdims=True)
    likelihood = np.prod([p_e_a[:, embed[:, d], d].T for d in range(embed.shape[1])], axis=0)
    shared = pick(log, "action", "reward", "pscore")
    ours = shared | {
        "evaluation_policy_pscore": target[np.arange(len(q)), log["action"]],
        "marginal_pscore": (log["pi_b"][:, :, 0] * likelihood).sum(axis=1),
        "evaluation_policy_marginal_pscore": (target * likelihood).sum(axis=1),
    }
    theirs = shared | pick(log, "context", "action_embed", "pi_b")
    estimators = {
        "pdis": ONE_STEP["pdis"](),
        "snpdis": ONE_STEP["snpdis"](),
        "mips": ope.MarginalizedInverseProbabilityWeighting(100),
        "snmips": ope.SelfNormalizedMarginalizedInverseProbabilityWeighting(100),
    }
    truth = (q * target).sum(axis=1).mean()
    theirs["action_dist"] = target[:, :, None]
    return Pool(ours, theirs, estimators, truth, {"p_e_a": p_e_a})


def loggers(logs, rounds, betas=(-10.0, 3.0, 0.0)):
    data = dataset.SyntheticMultiLoggersBanditDataset(
        n_actions=10,
        dim_context=3,
        reward_function=dataset.logistic_reward_function,
        betas=list(betas),
        rhos=[0.6, 0.3, 0.1],
    )
    log = data.obtain_batch_bandit_feedback(logs * rounds)
    q, rows = log["expected_reward"], np.arange(logs * rounds)
    target, model, shared = softmax(10 * q), 0.5 * q + 0.2, pick(log, "action", "reward", "pscore")
    each = np.column_stack([softmax(beta * q)[rows, log["action"]] for beta in betas])
    ours = shared | {"logger_id": log["stratum_idx"], "each": each, DIST: target, Q: model}
    # In obp 0.5.7 the intervals of the MultiLoggersBalanced classes raise a TypeError. Its plain
    # estimators on the loggers' mixture have the same formulas.
    theirs = shared | {"pscore": log["pscore_avg"], "action_dist": target[:, :, None]}
    theirs["estimated_rewards_by_reg_model"] = model[:, :, None]
    order = np.argsort(rows % logs, kind="stable")  # Each log gets every logger's share.
    estimators = {name: ONE_STEP[name]() for name in ("pdis", "dr")}
    dealt = ({name: x[order] for name, x in side.items()} for side in (ours, theirs))
    return Pool(*dealt, estimators, (q * target).sum(axis=1).mean())
