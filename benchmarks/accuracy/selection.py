"""How close "auto" comes to the best fixed k, threshold and bandwidth.

With --plot, it also draws docs/images/error-by-k.png.
"""

from dataclasses import replace
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from scipy import stats

from benchmarks.options import Logs
from benchmarks.scoring import rmse
from benchmarks.tables import table
from estimators import estimate, make_log
from tests.support.graph import Graph
from tests.support.worlds import random_world

GRAPH = Graph()
MARGINAL = "state_marginal_importance_weight"


def by_k(make, names, logs):
    """For each estimator: the RMSE at each k, and that of "auto"."""
    rng = np.random.default_rng(2)
    options = {"gamma": GRAPH.gamma, "n_step_pdis": "auto", "ci": None}
    runs = [estimate(make_log(**make(rng)), names, random_state=i, **options) for i in range(logs)]
    by_name = {}
    for name in names:
        fixed = [[s.value for s in run.spectrum if s.estimator == name] for run in runs]
        auto = [run[name].value for run in runs]
        by_name[name] = [rmse(np.array(each, float) - GRAPH.value) for each in (fixed, auto)]
    return by_name


def graph_curves(n, logs):
    def no_marginals(rng):
        data, rho = GRAPH.sample(rng, n)
        return data | {MARGINAL: np.ones_like(rho)}

    fitted = by_k(lambda rng: GRAPH.sample(rng, n)[0], ["sm_is", "sm_snis", "sm_sndr"], logs)
    wrong = by_k(no_marginals, ["sm_snis"], logs)
    return {f"{name}, fitted": curve for name, curve in fitted.items()} | {
        "sm_snis, ρ = 1 (wrong)": wrong["sm_snis"]
    }


def against_grid(make, truth, name, setting, grid, logs):
    """The least RMSE over a grid of fixed settings, and the RMSE of "auto"."""
    rng, values = np.random.default_rng(3), []
    for _ in range(logs):
        log = make_log(**make(rng))
        runs = [estimate(log, [name], ci=None, **{setting: value}) for value in ["auto", *grid]]
        values.append([run[name].value for run in runs])
    errors = rmse(np.array(values, float) - truth)
    return np.nanmin(errors[1:]), errors[0]


def doses(rng, n=2000):
    action = rng.normal(0, 2, n)
    return {
        "step_per_trajectory": 1,
        "action_type": "continuous",
        "action": action,
        "pscore": stats.norm.pdf(action, 0, 2),
        "evaluation_policy_action": np.ones(n),
        "reward": np.cos(action - 1) + rng.normal(0, 1, n),
    }


def other_settings(logs):
    world = random_world(77, horizon=10, distance=0.45)
    rough = replace(world, rewards=world.rewards**2)

    def make(rng):
        data = world.sample(rng, 500)
        steps = np.tile(np.arange(10), 500)
        data["state_action_value_prediction"] += (rough.q - world.q).mean(axis=(1, 2))[steps, None]
        return data

    caps = np.geomspace(1, 300, 8).tolist()
    grids = {"clipped_is": caps, "clipped_dr": caps, "switch_dr": caps}
    grids["shrinkage_dr"] = [4 * cap**2 for cap in caps]
    grids |= {name: [0.5 / cap for cap in caps] for name in ("subgaussian_is", "subgaussian_dr")}
    for name, grid in grids.items():
        yield f"threshold, {name}", against_grid(make, world.value, name, "threshold", grid, logs)
    widths = np.geomspace(0.1, 1.5, 8).tolist()
    yield "bandwidth, snpdis", against_grid(doses, 1, "snpdis", "bandwidth", widths, logs)


def draw(curves):
    figure = Figure(figsize=(10, 3.8), layout="constrained")
    for axes, (n, lines) in zip(figure.subplots(1, len(curves)), curves.items(), strict=True):
        for label, (errors, auto) in lines.items():
            (line,) = axes.plot(errors, marker=".", label=label)
            axes.axhline(auto, color=line.get_color(), linestyle=":")
        axes.set(title=f'{n:,} episodes (dotted: "auto")', xlabel="k", ylabel="RMSE")
        axes.set(xticks=range(0, 21, 4), ylim=(0, None))
    figure.legend(
        *axes.get_legend_handles_labels(), loc="outside lower center", ncols=4, frameon=False
    )
    figure.savefig(Path(__file__).parents[2] / "docs/images/error-by-k.png", dpi=90)


def main(logs: Logs = 300, plot: bool = False):
    curves = {n: graph_curves(n, logs) for n in (256, 1024)}
    rows = [
        (f"k, {n:,} episodes, {label}", (errors.min(), auto))
        for n, lines in curves.items()
        for label, (errors, auto) in lines.items()
    ]
    row = table("Setting", "Best fixed", '"auto"', "Ratio")
    for label, (best, auto) in [*rows, *other_settings(logs)]:
        row(label, f"{best:.3f}", f"{auto:.3f}", f"{auto / best:.2f}")
    if plot:
        draw(curves)
