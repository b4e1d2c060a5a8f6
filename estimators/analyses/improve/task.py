"""Learn a policy from some episodes, and value that same policy on the others."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from estimators.analyses import value as policy_value
from estimators.analyses.improve.learning import MOST_SWEEPS, Learner
from estimators.analyses.improve.results import HOLDOUT, Choice, Improvement
from estimators.analyses.settings import Settings
from estimators.analyses.state_values.visits import Pairs, actions_of, names, states_of
from estimators.arrays import Array, Bools, Coded, Ints, encode
from estimators.caching import cached
from estimators.data.episodes import Episodes
from estimators.data.log import Log
from estimators.diagnostics import advice, verdict
from estimators.diagnostics.overlap import GRAVE_GAP
from estimators.errors import DataError
from estimators.nuisance.folds import stream
from estimators.runner import Runner


@dataclass(frozen=True, eq=False)
class Task:
    """An improvement that has passed every check. Build one with `make_task`.

    `held` marks the held-out episodes. `valuing` is their evaluation, with the logged actions
    standing in for the target until the policy is learned.
    """

    log: Log
    states: Coded
    actions: Coded
    held: Bools
    valuing: policy_value.Task
    seed: int

    @property
    def seconds(self) -> float:
        """The predicted time on one core, if learning takes half of the sweeps that it may."""
        sweep = 5e-4 + 2e-8 * self.log.episodes.n_steps + 1e-6 * len(self.states.labels)
        return (10 + MOST_SWEEPS / 2) * sweep + self.valuing.seconds

    def run(self, runner: Runner) -> Improvement:
        share, learner = 1 - self.valuing.seconds / self.seconds, self._learner
        policy, n_sweeps = learner.learn(runner.stage(0, share))
        chosen = self._chosen(policy)[self.states.codes[self._held_rows]]
        unseen, held_out = chosen < 0, self.valuing.log
        # Where the logging policy acts, its own draw is the choice, and so the ratio is 1.
        valued = replace(
            held_out,
            evaluation_policy_action=np.where(unseen, self.actions.codes[self._held_rows], chosen),
            pscore=np.where(unseen, 1.0, held_out.need("pscore", "importance weights")),
        )
        valuing = replace(self.valuing, log=valued)
        row = valuing.run(self.seed, runner.stage(share, 1)).estimates[0]
        outlasting, missed = learner.overrun(policy, held_out.episodes.horizon)
        endless = outlasting > GRAVE_GAP or learner.is_endless(policy)
        judged = verdict([*row.reasons, *["endless_episodes"] * endless])
        strangers = np.unique(self.states.codes[self._held_rows][unseen])
        return Improvement(
            n_trajectories=self.log.episodes.n,
            n_steps=self.log.episodes.n_steps,
            n_training_trajectories=learner.episodes.n,
            n_held_out_trajectories=held_out.episodes.n,
            random_state=self.seed,
            policy=self._choices(policy),
            fallback="logging_policy",
            unseen_states=self.states.labels[strangers].tolist(),
            fallback_share=float(unseen.mean()),
            n_sweeps=n_sweeps,
            estimator=row.estimator,
            value=row.value,
            lower=None if row.lower is None else row.lower + min(missed, 0),
            upper=None if row.upper is None else row.upper + max(missed, 0),
            std_error=row.std_error,
            effective_sample_size=row.effective_sample_size,
            **vars(judged),
            explanations=advice.explain(judged.reasons, advice.IMPROVEMENTS),
            behavior_value=float(self.log.episodes.returns(self.log.reward, learner.gamma).mean()),
        )

    @cached
    def _held_rows(self) -> Bools:
        return np.repeat(self.held, self.log.episodes.lengths)

    @cached
    def _learner(self) -> Learner:
        """Its state labels are the codes of the whole log's states."""
        rows, pscore = ~self._held_rows, self.log.need("pscore", "importance weights")
        return Learner(
            Episodes(self.log.episodes.lengths[~self.held]),
            Pairs.of(encode(self.states.codes[rows]), self.actions[rows]),
            self.log.reward[rows],
            pscore[rows],
            self.valuing.settings.gamma,
        )

    def _chosen(self, policy: Ints) -> Ints:
        """The action of each of the log's states, or −1 where training never saw it."""
        chosen, pairs = np.full(len(self.states.labels), -1), self._learner.pairs
        chosen[pairs.state.labels] = pairs.action.codes[policy]
        return chosen

    def _choices(self, policy: Ints) -> list[Choice]:
        pairs = self._learner.pairs
        columns: list[Array] = [self._learner.counts[policy], np.bincount(pairs.state.codes)]
        states = self.states.labels[pairs.state.labels].tolist()
        return list(
            map(Choice, states, names(pairs.action[policy]), *(c.tolist() for c in columns))
        )


def make_task(
    log: Log, estimator: str | None, holdout: float, settings: Settings, seed: int
) -> Task:
    states, n = states_of(log), log.episodes.n
    if log.continuous:
        raise DataError(
            "action_type", "must be discrete to pick the best action: put the actions into bins"
        )
    actions, pscore = actions_of(log), log.need("pscore", "importance weights")
    if not 0 < holdout < 1:
        raise DataError("holdout", "must lie in (0, 1)")
    if n < 2:
        raise DataError(
            "reward", "holds one episode, but two are needed: one to learn from, one to hold out"
        )
    held = stream(seed, "holdout").permutation(n) < min(max(round(holdout * n), 1), n - 1)
    rows = np.repeat(held, log.episodes.lengths)
    held_out = Log(
        Episodes(log.episodes.lengths[held]),
        log.reward[rows],
        pscore[rows],
        action=actions.codes[rows],
        evaluation_policy_action=actions.codes[rows],
        state=states[rows],
    )
    # Few long episodes match a deterministic policy throughout, so products of ratios miss the late
    # rewards. Marginal weights do not, but it takes two episodes to fit them.
    marginal = held_out.episodes.horizon > 1 and held_out.episodes.n > 1
    estimator = estimator or ("sm_sndr" if marginal else "snpdis")
    valuing = policy_value.make_task(held_out, [estimator], settings)
    return Task(log, states, actions, held, valuing, seed)


def improve(
    log: Log,
    *,
    estimator: str | None = None,
    holdout: float = HOLDOUT,
    random_state: int | None = None,
    **settings: Any,
) -> Improvement:
    """A greedy policy and its held-out value. `settings` are the fields of `Settings`."""
    seed = policy_value.seed_or_drawn(random_state)
    return make_task(log, estimator, holdout, Settings(**settings), seed).run(Runner())
