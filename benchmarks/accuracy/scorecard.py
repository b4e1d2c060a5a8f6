"""How often the scorecard is right: its families of intervals, daily looks, and its plans.

--only takes families, looks or plans. Seed 0 served to design the intervals. Any other gives new
shops and new logs.
"""

from collections import defaultdict

import numpy as np

from benchmarks.options import Logs, Only, chosen
from benchmarks.tables import percents, table
from estimators import compare, make_log
from tests.support.shops import METRICS, scorecard, shop

# The kind of shop, its visits, and what differs from the usual one.
SHOPS = {
    "no gain": ("null", 20_000, {}),
    "each on a guardrail's edge": ("harmful", 40_000, {}),
    "mixed": ("mixed", 20_000, {}),
    "mixed, long-tailed baskets, 100 visits a user": (
        "mixed",
        20_000,
        {"sigma": 1.5, "visits_a_user": 100},
    ),
}
DAYS = 28


def held(made, result):
    """For each family, whether all its differences and lifts hold."""
    holds = defaultdict(lambda: True)
    for row in result.scorecard:
        own, base = (made.truth(name, row.segment)[row.metric] for name in (row.policy, "live"))
        for key, true in (("difference", own - base), ("lift", own / base - 1)):
            lower, upper = getattr(row, f"{key}_lower"), getattr(row, f"{key}_upper")
            inside = lower is None or lower - 1e-12 <= true <= upper + 1e-12
            holds[row.metric if row.segment is None else "segments"] &= inside
    return holds


def deserves(made, name):
    own, base = made.truth(name), made.truth("live")
    lifts = {metric: own[metric] / base[metric] - 1 for metric in METRICS}
    harms = (
        lifts[metric] * (1 if fields.get("direction") == "lower" else -1) - fields["max_harm"]
        for metric, fields in METRICS.items()
        if "max_harm" in fields
    )
    return lifts["clicks"] > 1e-9 and max(harms) < -1e-9


def families(logs, seed):
    line = table("Shop", "Wrongly recommended", *METRICS, "segments", "Segments said to differ")
    for title, (kind, n, changes) in SHOPS.items():
        made, rng, rows = shop(kind, seed, **changes), np.random.default_rng(seed), []
        for _ in range(logs):
            columns = made.columns(rng, n)
            result = scorecard(columns, made.policies, baseline="live", segment=columns["segment"])
            wrong = result.recommended is not None and not deserves(made, result.recommended)
            holds, differ = held(made, result), any(x.differ for x in result.segment_tests)
            rows.append([wrong, *(holds[name] for name in (*METRICS, "segments")), differ])
        line(title, *percents(np.mean(rows, axis=0)))


def bandit(rng, rates, per_day, adaptive, payout):
    """Thompson sampling by the day, with a floor; or a fixed, even logger."""
    arms, days = len(rates), []
    wins, tries = np.zeros((2, arms))
    for _ in range(DAYS):
        chances = np.full(arms, 1 / arms)
        if adaptive:
            best = rng.beta(1 + wins, 1 + tries - wins, (1000, arms)).argmax(axis=1)
            chances = 0.9 * np.bincount(best, minlength=arms) / 1000 + 0.1 / arms
        action = rng.choice(arms, per_day, p=chances)
        click = rng.random(per_day) < rates[action]
        wins, tries = (
            wins + np.bincount(action, click, arms),
            tries + np.bincount(action, None, arms),
        )
        days.append((action, chances[action], click * rng.lognormal(0, payout, per_day)))
    return map(np.concatenate, zip(*days, strict=True))


def look(action, pscore, reward, **settings):
    """The first two arms are worth the same."""
    log = make_log(step_per_trajectory=1, action=action, pscore=pscore, reward=reward)
    policies = {
        name: {"evaluation_policy_action": 0 * action + arm} for arm, name in enumerate("ab")
    }
    return compare(log, policies, baseline="a", random_state=0, **settings)["b"]


def looks(logs, seed):
    line = table(
        "Logger", "Rewards", "False, by `auto`", "False, by the sequence", "Width at the plan"
    )
    worlds = [("30% clicks", [0.3, 0.3, 0.25], 0.0), ("3% log-normal", [0.03, 0.03, 0.04], 1.0)]
    for adaptive in (False, True):
        for title, rates, payout in worlds:
            rng, rows, per_day = np.random.default_rng(seed), [], 500
            for _ in range(logs):
                whole = list(bandit(rng, np.array(rates), per_day, adaptive, payout))
                found = [
                    [
                        look(*(x[: day * per_day] for x in whole), **how)
                        for day in range(1, DAYS + 1)
                    ]
                    for how in (
                        {"ci": "auto"},
                        {"ci": "confidence_sequence", "planned_episodes": DAYS * per_day},
                    )
                ]
                once, ever = (x[-1].difference_upper - x[-1].difference_lower for x in found)
                rows.append(
                    [*(any(x.decision != "undecided" for x in each) for each in found), ever / once]
                )
            plain, sequence, widths = np.transpose(rows)
            shares = f"{plain.mean():.1%}", f"{sequence.mean():.1%}", f"{np.median(widths):.2f}"
            line("Thompson sampling" if adaptive else "fixed", title, *shares)


def plans(logs, seed):
    """Each pilot's own plan is carried out, for the policy's true lift."""
    line = table("Metric", "True lift", "Pilot", "Median plan", "Found")
    made = shop("harmful", seed)
    for metric, n, policy in [
        ("clicks", 1000, "p1"),
        ("clicks", 10_000, "p1"),
        ("basket", 5000, "p2"),
        ("minutes", 3000, "p1"),
        ("returns", 2000, "p1"),
    ]:
        lift = made.truth(policy)[metric] / made.truth("live")[metric] - 1
        rng, rows = np.random.default_rng(seed), []

        def row(size, metric=metric, policy=policy, lift=lift, rng=rng):
            asked = {
                "baseline": "live",
                "target_lift": abs(lift),
                "metrics": {metric: METRICS[metric]},
            }
            result = scorecard(made.columns(rng, size), made.policies, **asked)
            return next(each for each in result.scorecard if each.policy == policy)

        for _ in range(logs):
            needed = row(n).episodes_needed
            rows.append([needed, row(needed).decision == "better"])
        needed, found = np.transpose(rows)
        line(metric, f"{lift:+.1%}", f"{n:,}", f"{np.median(needed):,.0f}", f"{found.mean():.1%}")


def main(logs: Logs = 100, only: Only = None, seed: int = 1):
    for _, part in chosen({"families": families, "looks": looks, "plans": plans}, only):
        part(logs, seed)
