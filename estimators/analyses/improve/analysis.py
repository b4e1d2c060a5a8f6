"""Learn a policy from some of the units, and value that same policy on the others."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from estimators.analyses.estimate import sizes, view
from estimators.analyses.improve.learning import MOST_SWEEPS, Learner
from estimators.analyses.improve.results import HOLDOUT, Choice, Improvement
from estimators.analyses.settings import Settings
from estimators.analyses.state_values.tables import check_table_size
from estimators.analyses.task import Task, seed_or_drawn
from estimators.analyses.value import Evaluation, plan_estimate
from estimators.arrays import Array, Coded, Ints, encode
from estimators.caching import cached
from estimators.core.visits.visits import Pairs, actions_of, names, states_of
from estimators.cost import Cost, cost
from estimators.data.log import Log
from estimators.data.metrics import sign_of
from estimators.data.policy import Deterministic
from estimators.diagnostics.dropout import dropout_findings
from estimators.diagnostics.rules import Findings, judge, verdict
from estimators.diagnostics.wording import WITH_FEW_REMEDIES, Wording, advised, explain
from estimators.errors import DataError, require
from estimators.inference.interval import SEQUENCE
from estimators.runner import Runner

_HOLD_MORE = "raise holdout, or log more episodes"
WORDING = WITH_FEW_REMEDIES | advised(
    no_overlap=_HOLD_MORE,
    too_few_episodes=_HOLD_MORE,
    collapsed_weights=_HOLD_MORE,
    low_effective_sample_size=_HOLD_MORE,
    heavy_tail=_HOLD_MORE,
    unsupported_actions="check pscore, and if it is right, log those actions more often",
    some_unsupported_actions="log those actions more often",
    beyond_logged_returns="confirm it with a log made closer to the learned policy",
)
WORDING["endless_episodes"] = Wording(
    "The learned policy keeps episodes going for longer than any that was held out, so none shows"
    " what it earns there",
    "log episodes that are cut at a time limit, or lower gamma",
)


def improve(
    log: Log,
    *,
    estimator: str | None = None,
    holdout: float = HOLDOUT,
    random_state: int | None = None,
    runner: Runner | None = None,
    **settings: Any,
) -> Improvement:
    """A greedy policy and its held-out value. `settings` are the fields of `Settings`."""
    seed = seed_or_drawn(random_state)
    return plan_improvement(log, estimator, holdout, Settings(**settings), seed).run(runner)


def plan_improvement(
    log: Log, estimator: str | None, holdout: float, settings: Settings, seed: int
) -> Task[Improvement]:
    states = states_of(log)
    if log.continuous:
        raise DataError(
            "action_type", "must be discrete to pick the best action: put the actions into bins"
        )
    actions, pscore = actions_of(log), log.need("pscore", "importance weights")
    require(
        holdout=(0 < holdout < 1, "lie in (0, 1)"),
        horizon=(settings.horizon is None, "be left out: a policy is learned for whole episodes"),
        ci=(settings.ci != SEQUENCE, "be another: each look would learn another policy"),
    )
    if log.design.n < 2:
        field, unit = ("cluster_id", "cluster") if log.design.clustered else ("reward", "episode")
        unit += " of any weight" * (log.design.sample_weight is not None)
        problem = f"holds one {unit}, but two are needed: one to learn from, one to hold out"
        raise DataError(field, problem)
    check_table_size(len(states.labels))
    coded = Log(
        log.design, log.rewards, pscore, actions.codes, state=states, action_labels=actions.labels
    )
    held = log.design.held_out(holdout, seed)
    training = coded.select(log.design.by_cluster(np.flatnonzero(~held)))
    training = training.with_rewards(sign_of(settings.direction) * training.reward)
    held_out = coded.select(np.flatnonzero(held))
    split = _Split(coded, training, held_out, estimator, settings, seed, dropout_findings(log))
    return Task(split.run, split.learning_cost + split.valuing_cost)


@dataclass(frozen=True, eq=False)
class _Split:
    """In `training`, more reward is better."""

    log: Log
    training: Log
    held_out: Log
    estimator: str | None
    settings: Settings
    seed: int
    of_log: Findings

    @property
    def learning_cost(self) -> Cost:
        """If learning takes half of the sweeps that it may."""
        sweep = cost(calls=5, cells=self.log.episodes.n_steps, sorted=10 * len(self._states.labels))
        return sweep * (10 + MOST_SWEEPS / 2)

    @cached
    def valuing_cost(self) -> Cost:
        """Planning for a stand-in policy also checks that the estimator can run."""
        return self._valuing(np.full(self.held_out.episodes.n_steps, -1)).cost

    def _valuing(self, chosen: Ints) -> Task[Evaluation]:
        """`chosen` is the policy's action at each held-out step, or −1 where the logging policy
        acts. There its own draw is the choice, and so the ratio is 1.
        """
        log, unseen = self.held_out, chosen < 0
        log = replace(log, pscore=np.where(unseen, 1.0, log.need("pscore", "importance weights")))
        policy = Deterministic(log, np.where(unseen, log.need("action", "learning"), chosen))
        # Few long episodes match a deterministic policy throughout, so products of ratios miss the
        # late rewards. Marginal weights do not, but it takes two units to fit them.
        marginal = log.episodes.horizon > 1 and log.design.n > 1
        name = self.estimator or ("sm_sndr" if marginal else "snpdis")
        return plan_estimate(replace(log, target=policy), [name], self.settings, self.seed)

    def run(self, preparing: Runner, resampling: Runner) -> Improvement:
        learning, fitting = preparing.split(self.learning_cost.seconds, self.valuing_cost.preparing)
        learner, states = self._learner, _states_in(self.held_out)
        policy, n_sweeps = learner.learn(learning)
        chosen = self._chosen(policy)[states.codes]
        row, unseen = self._valuing(chosen).work(fitting, resampling).estimates[0], chosen < 0
        outlasting, missed = learner.overrun(policy, self.held_out.episodes.horizon)
        missed *= sign_of(self.settings.direction)
        endless = judge({"outlasting_share": 1.0 if learner.is_endless(policy) else outlasting})
        judged = judge(verdict(row.reasons), endless, self.of_log)
        weight = self.held_out.design.step_weight
        return view(
            Improvement,
            row,
            **sizes(self.log),
            n_training_trajectories=self.training.episodes.n,
            n_held_out_trajectories=self.held_out.episodes.n,
            random_state=self.seed,
            policy=self._choices(policy),
            fallback="logging_policy",
            unseen_states=states.labels[np.unique(states.codes[unseen])].tolist(),
            fallback_share=float(np.average(unseen, weights=weight)),
            n_sweeps=n_sweeps,
            lower=None if row.lower is None else row.lower + min(missed, 0),
            upper=None if row.upper is None else row.upper + max(missed, 0),
            **vars(judged),
            explanations=explain(judged.reasons, self.log.design, WORDING),
            behavior_value=self.log.mean_return(self.settings.gamma),
        )

    @property
    def _states(self) -> Coded:
        return _states_in(self.log)

    @cached
    def _learner(self) -> Learner:
        """Its state labels are the codes of the whole log's states."""
        log, labels = self.training, self.log.need("action_labels", "learning")
        pairs = Pairs.of(
            encode(_states_in(log).codes), Coded(log.need("action", "learning"), labels)
        )
        return Learner(log, pairs, self.settings.gamma)

    def _chosen(self, policy: Ints) -> Ints:
        """The action of each of the log's states, or −1 where training never saw it."""
        chosen, pairs = np.full(len(self._states.labels), -1), self._learner.pairs
        chosen[pairs.state.labels] = pairs.action.codes[policy]
        return chosen

    def _choices(self, policy: Ints) -> list[Choice]:
        pairs = self._learner.pairs
        columns: list[Array] = [self._learner.counts[policy], np.bincount(pairs.state.codes)]
        states = self._states.labels[pairs.state.labels].tolist()
        return list(
            map(Choice, states, names(pairs.action[policy]), *(c.tolist() for c in columns))
        )


def _states_in(log: Log) -> Coded:
    assert log.state is not None
    return log.state
