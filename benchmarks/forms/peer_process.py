"""Runs in the peers' own environment. Writes obp's synthetic logs, and its answers and its times on
them, for `benchmarks.forms.peer` to read: peer_process.py PART FOLDER
"""

import json
import sys
import time
import warnings
from pathlib import Path

import numpy as np
from obp import dataset, ope
from obp.utils import softmax

ROUNDS, LOGS = 1000, 100


def slate_data(structure, n_items=8, n_slots=3, **options):
    return dataset.SyntheticSlateBanditDataset(
        n_unique_action=n_items,
        len_list=n_slots,
        dim_context=3,
        reward_structure=structure,
        base_reward_function=dataset.logistic_reward_function,
        behavior_policy_function=dataset.linear_behavior_policy_logit,
        **options,
    )


def slate_logits(data, log):
    """The logger's, and a target's that leans towards the items of high reward."""
    shared = {"context": log["context"], "action_context": data.action_context}
    logger = data.behavior_policy_function(**shared, random_state=data.random_state)
    appeal = data.base_reward_function(**shared, random_state=data.random_state)
    return logger, 0.5 * logger + 3 * appeal


def slate_answers(data, log, target):
    whole, slot, cascade = data.obtain_pscore_given_evaluation_policy_logit(log["action"], target)
    shared = {name: log[name] for name in ("slate_id", "reward", "position")}
    shared |= {name: log[name] for name in ("pscore", "pscore_item_position", "pscore_cascade")}
    shared |= {
        "evaluation_policy_pscore": whole,
        "evaluation_policy_pscore_item_position": slot,
        "evaluation_policy_pscore_cascade": cascade,
    }
    classes = {
        "tis": ope.SlateStandardIPS,
        "sntis": ope.SelfNormalizedSlateStandardIPS,
        "pdis": ope.SlateRewardInteractionIPS,
        "snpdis": ope.SelfNormalizedSlateRewardInteractionIPS,
        "iips": ope.SlateIndependentIPS,
        "sniips": ope.SelfNormalizedSlateIndependentIPS,
    }
    return {name: kind(data.len_list) for name, kind in classes.items()}, shared


def slate_arrays(data, log):
    logger, target = slate_logits(data, log)
    return {"action": log["action"], "reward": log["reward"], "logger": logger, "target": target}


def slates(structure, pool):
    data = slate_data(structure)
    log = data.obtain_batch_bandit_feedback(ROUNDS * LOGS if pool else 300, not pool)
    arrays = slate_arrays(data, log)
    if pool:  # Whole-list weights on the expected rewards of all the logs give the truth.
        own = data.obtain_pscore_given_evaluation_policy_logit(
            log["action"], arrays["target"], False
        )
        mean = np.average(log["expected_reward_factual"], weights=own[0] / log["pscore"])
        return arrays, {"truth": mean * data.len_list}
    estimators, shared = slate_answers(data, log, arrays["target"])
    return arrays, {name: each.estimate_policy_value(**shared) for name, each in estimators.items()}


def embeddings(n_dimensions, hidden, pool):
    n = ROUNDS * LOGS if pool else 500
    data = dataset.SyntheticBanditDatasetWithActionEmbeds(
        n_actions=100,
        dim_context=3,
        beta=-1.0,
        reward_function=dataset.logistic_reward_function,
        n_cat_dim=n_dimensions,
        n_cat_per_dim=5,
        n_unobserved_cat_dim=hidden,
        p_e_a_param_std=3.0,
    )
    log = data.obtain_batch_bandit_feedback(n)
    q, embed, p_e_a = log["expected_reward"], log["action_embed"], log["p_e_a"]
    target = 0.9 * (q == q.max(axis=1, keepdims=True)) + 0.1 / 100
    target /= target.sum(axis=1, keepdims=True)
    likelihood = np.prod([p_e_a[:, embed[:, d], d].T for d in range(embed.shape[1])], axis=0)
    arrays = {name: log[name] for name in ("action", "reward", "pscore")} | {
        "evaluation_policy_pscore": target[np.arange(n), log["action"]],
        "marginal_pscore": (log["pi_b"][:, :, 0] * likelihood).sum(axis=1),
        "evaluation_policy_marginal_pscore": (target * likelihood).sum(axis=1),
    }
    if pool:
        return arrays, {"truth": (q * target).sum(axis=1).mean()}
    shared = {name: log[name] for name in ("context", "reward", "action", "action_embed", "pi_b")}
    classes = {
        "mips": ope.MarginalizedInverseProbabilityWeighting,
        "snmips": ope.SelfNormalizedMarginalizedInverseProbabilityWeighting,
    }
    shared |= {"action_dist": target[:, :, None], "p_e_a": p_e_a}
    return arrays, {
        name: kind(100).estimate_policy_value(**shared) for name, kind in classes.items()
    }


def loggers(betas, pool):
    n, shares = ROUNDS * LOGS if pool else 1000, [0.6, 0.3, 0.1]
    data = dataset.SyntheticMultiLoggersBanditDataset(
        n_actions=10,
        dim_context=3,
        reward_function=dataset.logistic_reward_function,
        betas=betas,
        rhos=shares,
    )
    log = data.obtain_batch_bandit_feedback(n)
    q, taken = log["expected_reward"], (np.arange(n), log["action"])
    target = softmax(10 * q)
    # Dealt so that each log has every logger's share.
    order = np.argsort(np.arange(n) % LOGS, kind="stable")
    arrays = {name: log[name] for name in ("action", "reward", "pscore")} | {
        "logger_id": log["stratum_idx"],
        "each": np.column_stack([softmax(beta * q)[taken] for beta in betas]),
        "evaluation_policy_action_dist": target,
        "state_action_value_prediction": 0.5 * q + 0.2,
    }
    if pool:
        return {name: x[order] for name, x in arrays.items()}, {"truth": (q * target).sum(1).mean()}
    shared = {name: log[name] for name in ("reward", "action", "pscore_avg")}
    shared |= {"action_dist": target[:, :, None]}
    shared["estimated_rewards_by_reg_model"] = arrays["state_action_value_prediction"][:, :, None]
    classes = {
        "pdis": ope.MultiLoggersBalancedInverseProbabilityWeighting,
        "dr": ope.MultiLoggersBalancedDoublyRobust,
    }
    return arrays, {name: kind().estimate_policy_value(**shared) for name, kind in classes.items()}


def timed(marginals):
    """The seconds for 20 items and 5 slots, from the target's scores to intervals. The logger's
    chances come with the log. Without `marginals`, obp is spared the sum over 1.9 million lists.
    """
    data, n = slate_data("independent", 20, 5), 1 if marginals else 5000
    log = data.obtain_batch_bandit_feedback(n, False)
    arrays = slate_arrays(data, log)
    start = time.perf_counter()
    whole, _, cascade = data.obtain_pscore_given_evaluation_policy_logit(
        log["action"], arrays["target"], marginals, 700.0
    )
    shared = {
        name: log[name] for name in ("slate_id", "reward", "position", "pscore", "pscore_cascade")
    }
    shared |= {"evaluation_policy_pscore": whole, "evaluation_policy_pscore_cascade": cascade}
    kinds = ope.SelfNormalizedSlateStandardIPS, ope.SelfNormalizedSlateRewardInteractionIPS
    for kind in () if marginals else kinds:
        kind(5).estimate_interval(**shared, n_bootstrap_samples=100, random_state=0)
    return arrays, {"seconds": time.perf_counter() - start}


def worlds(pool):
    for structure in ("independent", "cascade_additive", "standard_decay"):
        yield f"slates, {structure}", slates(structure, pool)
    yield "embeddings", embeddings(2, 0, pool)
    yield "embeddings, 1 of 2 dimensions hidden", embeddings(2, 1, pool)
    yield "loggers", loggers([-10.0, 3.0, 0.0], pool)


def main(part, folder):
    warnings.simplefilter("ignore")
    found = (
        [(f"marginals: {each}", timed(each)) for each in (False, True)]
        if part == "speed"
        else worlds(pool=part == "accuracy")
    )
    answers = {}
    for index, (name, (arrays, own)) in enumerate(found):
        answers[name] = own
        np.savez(folder / f"{index}.npz", **arrays)
    (folder / "answers.json").write_text(json.dumps(answers))


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
