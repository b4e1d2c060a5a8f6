"""A treatment that raises the mean return, and what it does to the worst tenth.

Run from the project's root: python -m examples.tail_risk
"""

import numpy as np

from estimators import estimate_distributions, make_log

rng, n = np.random.default_rng(0), 5000
frail = rng.random(n) < 0.3
treated = rng.random(n) < 0.5
harmed = treated & frail & (rng.random(n) < 0.25)
outcome = 5 + 2 * treated - 10 * harmed + rng.standard_normal(n)

policies = {"treat nobody": np.zeros(n), "treat everyone": np.ones(n), "spare the frail": ~frail}
for name, choice in policies.items():
    log = make_log(
        step_per_trajectory=1,
        state=frail.astype(int),
        action=treated.astype(int),
        reward=outcome,
        pscore=np.full(n, 0.5),
        evaluation_policy_action=choice.astype(int),
    )
    answer = estimate_distributions(log, ["cdf_sntdr"], levels=[0.1], random_state=0)["cdf_sntdr"]
    (worst,) = answer.risk
    print(
        f"{name:15}  mean {answer.mean:.2f} [{answer.mean_lower:.2f}, {answer.mean_upper:.2f}]"
        f"  worst tenth {worst.cvar:5.2f} [{worst.cvar_lower:.2f}, {worst.cvar_upper:.2f}]"
        f"  {worst.reliability}"
    )
