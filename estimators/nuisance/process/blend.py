"""The process on features: kernel FQE and simulation, blended by their held-out errors.

Simulation is near exact where moves are smooth and nearly certain, and the kernel is the steadier
where they are noisy. Whatever they differ by, where the log cannot tell them apart, is doubt.
"""

from dataclasses import replace
from math import hypot

import numpy as np

from estimators.arrays import Floats
from estimators.data.nuisances import Process
from estimators.nuisance.crossfit import Fitted
from estimators.nuisance.process.kernel import KernelModel
from estimators.nuisance.process.kernel import learn as by_kernel
from estimators.nuisance.process.rollouts import Simulation
from estimators.nuisance.process.task import ProcessTask
from estimators.nuisance.values.task import STATES_ONLY
from estimators.runner import Runner

# A learner's share falls with this power of its error. Both err on the same rows, so inverse
# variances, which suit independent errors, would give the worse one too much.
SHARPNESS = 4
# The share of the kernel's own error at one step that is taken to last over all steps.
LASTING = 0.2
# Of rows that follow the target, to copy it from.
FEWEST_ROWS = 200


def learn(task: ProcessTask, runner: Runner) -> Fitted[Process]:
    training, running, weighing = runner.split(5, 4, 1)
    simulation, kernel = Simulation(task), KernelModel(task)
    followed = np.count_nonzero(simulation.actions.weight) >= FEWEST_ROWS
    if not (followed and task.folds.features.shape[1]):
        return by_kernel(task, runner)
    training.run_each(simulation.trainers())
    simulated = simulation.run(kernel, running, weighing)
    # Only real starts were run, so the kernel values those of the later pieces.
    initial = np.where(task.start > 0, simulated.initial, kernel.fitted.prediction.initial)
    simulated = replace(simulated, initial=initial)
    if task.folds.options.value_method == "dynamics":
        states_only = f"; {STATES_ONLY}" * (kernel.inputs.ratio is not None)
        return Fitted(simulated, "dynamics", f"steps pooled; stationary weights{states_only}")
    blended, share = _blend(task, simulated, kernel.fitted.prediction)
    details = f"{share:.0%} dynamics, {1 - share:.0%} ridge with {kernel.fitted.details}"
    return Fitted(blended, "blend", details)


def _blend(task: ProcessTask, simulated: Process, kernel: Process) -> tuple[Process, float]:
    """The blend, and the simulation's share in it."""
    fits = simulated, kernel
    errors = np.array([_error(task, each, simulated) for each in fits]) + 1e-30
    shares, plausible = (_shares(errors, power) for power in (SHARPNESS, 2))
    parts = zip(*((x.initial, x.weight, x.residual) for x in fits), strict=True)
    initial, weight, residual = (shares @ np.array(columns) for columns in parts)
    apart = [float(task.start @ (x.initial - initial)) for x in fits]
    variance = plausible @ (np.square(apart) + [x.doubt**2 for x in fits])
    # The kernel cannot show its own bias, so where it leads, an interval reaches the simulation.
    doubt = hypot(variance**0.5, apart[0] / 2)
    blended = replace(simulated, initial=initial, weight=weight, residual=residual, doubt=doubt)
    # A poor model's errors last whatever the state holds, so only the better one's count.
    remembers = fits[shares.argmax()].remembers
    return replace(blended, probe=simulated.residual, remembers=remembers), float(shares[0])


def _shares(errors: Floats, power: int) -> Floats:
    precision = (errors.min() / errors) ** power
    return np.asarray(precision / precision.sum())


def _error(task: ProcessTask, fitted: Process, simulated: Process) -> float:
    """The kernel's residuals look best under its own weights, so the simulation's weigh them too.

    What they hold beyond the simulation's is no noise of the process, and may not average out.
    """
    visits = simulated.weight
    held_out = max(
        hypot(weight @ fitted.residual, task.noise(weight, fitted.residual))
        for weight in (fitted.weight, visits)
    )
    excess = max(np.abs(visits) @ (fitted.residual**2 - simulated.residual**2), 0)
    lasting = LASTING * np.sqrt(excess * abs(visits.sum()))
    return hypot(held_out, fitted.doubt, lasting)
