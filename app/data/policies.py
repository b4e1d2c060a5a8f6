"""The log of a comparison and its policies, of which none takes another's columns."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from app.data.logs import indexes_actions, is_bandit, load_log, read_fields
from app.data.schemas import PolicyFields, SharedData
from app.data.source import Source
from app.data.stored_fields import SHARED_IN_ONE_STEP, Wanted, is_stored_reward, under_rules
from app.errors import ServiceError
from estimators import DataError, Lists, Log, Policy, make_policy
from estimators.errors import naming
from estimators.fields import (
    DIST,
    INITIAL,
    MARGINALS,
    Q_MATRIX,
    RULE,
    STATES,
    TARGET_MARGINAL,
    TARGETS,
    VALUES,
)

MAX_NAME_LENGTH = 200
# Policies times steps: every policy's weights stay in memory until all have been resampled. So do
# its matrices, of which this many columns take as much room.
MAX_POLICY_STEPS = 100_000_000
_COLUMNS_A_STEP = 8
_OWN_COLUMNS = (VALUES, INITIAL, *MARGINALS, TARGET_MARGINAL)


def load_policies(
    source: Source, data: SharedData, policies: Mapping[str, PolicyFields], wanted: Wanted
) -> tuple[Log, dict[str, Policy]]:
    check_names("policies", policies)
    named = {name: source.named(policy) for name, policy in policies.items()}
    actions = any(map(indexes_actions, named.values()))
    rules = [policy.evaluation_policy for policy in policies.values()]
    data = under_rules(data, rules)
    log = load_log(source, data.logged(), Wanted(actions=actions, rules=any(rules)))
    if (rewards := _reward_model(source, data, log)) is not None:
        for name in filter(lambda name: _takes_reward_model(policies[name]), policies):
            named[name][Q_MATRIX] = rewards
    has_states = source.dataset is not None and source.named(data, STATES).keys() & STATES
    if has_states and any(map(wanted.can_use_states, named.values())):
        needed = any(map(wanted.needs_states, named.values()))
        log = load_log(source, data.logged(), Wanted((), ["state"], needed, actions, any(rules)))
    made = {}
    for name, fields in named.items():
        with naming(name):
            arrays = read_fields(source, fields, log.continuous)
            _check_size(len(policies), log, arrays)
            made[name] = make_policy(log, **arrays)
            source.notes += made[name].notes
    _check_borrowing(source, policies, log)
    _note_unused(source, policies, used=[Q_MATRIX] * (rewards is not None))
    return log, made


def check_names(field: str, names: Iterable[str]) -> None:
    for name in names:
        if not name.strip() or len(name) > MAX_NAME_LENGTH:
            rule = f"a name needs 1 to {MAX_NAME_LENGTH} characters, not all of them spaces"
            raise DataError(field, f"{name[:40]!r} will not do: {rule}")


def _check_size(n_policies: int, log: Log, arrays: Mapping[str, Any]) -> None:
    matrices = arrays.get(DIST), arrays.get(Q_MATRIX), log.state_features
    cells = sum(np.size(matrix) for matrix in matrices if matrix is not None)
    for lists in map(arrays.get(RULE, {}).get, ("scores", "probabilities")):
        cells += len(lists.values) if isinstance(lists, Lists) else np.size(lists)
    most = max(MAX_POLICY_STEPS // (log.episodes.n_steps + cells // _COLUMNS_A_STEP), 2)
    if n_policies > most:
        detail = (
            f"On a log of this size, a request may compare {most:,} policies. Split them"
            " among several requests, and divide alpha by the number of requests."
        )
        raise ServiceError(413, "too_large", detail, field="policies")


def _reward_model(source: Source, data: SharedData, log: Log) -> Any:
    """The Q̂ that all policies may share, if there is one: with one step, Q̂ is the mean reward."""
    common = is_bandit(log)
    if data.state_action_value_prediction is not None and not common:
        raise DataError(
            Q_MATRIX,
            "depends on the policy, unless episodes have one step and actions are discrete: give"
            " each policy its own in policies",
        )
    stored = [Q_MATRIX] * is_stored_reward(source, data)
    return source.named(data, stored).get(Q_MATRIX) if common else None


def _takes_reward_model(policy: PolicyFields) -> bool:
    """A policy needs its chance of every action to average the model, and may opt out by null."""
    own_model = Q_MATRIX in policy.model_fields_set or policy.state_value_prediction is not None
    listed = policy.evaluation_policy_action_dist, policy.evaluation_policy_action
    return not own_model and any(x is not None for x in (*listed, policy.evaluation_policy))


def _check_borrowing(source: Source, policies: Mapping[str, PolicyFields], log: Log) -> None:
    """Refuse one stored column as the V or ρ of two different targets: it fits one at most."""
    owners: dict[tuple[str, str], tuple[str, list[Any]]] = {}
    fields = [f for f in _OWN_COLUMNS if f not in SHARED_IN_ONE_STEP or log.episodes.horizon > 1]
    for name, policy in policies.items():
        targets = [getattr(policy, field) for field in TARGETS]
        target = [t if isinstance(t, str | list | None) else name for t in targets]
        for field in fields:
            if not isinstance(given := getattr(policy, field), str):
                continue
            column = source.resolve(field, [given])[0]
            owner, its_target = owners.setdefault((field, column), (name, target))
            if its_target != target:
                message = (
                    f"is also named by {owner!r}, but it depends on the policy: give each its own"
                )
                with naming(name):
                    raise DataError(field, message)


def _note_unused(source: Source, policies: Mapping[str, PolicyFields], used: list[str]) -> None:
    named = {field for policy in policies.values() for field in policy.model_fields_set}
    models = [f for f in PolicyFields.model_fields if f not in (*TARGETS, *used, *named)]
    if unused := [field for field in models if source.has(field)]:
        why = (
            f"stored {', '.join(unused)}, which can fit one policy only. To use such a column, name"
            " it in that policy's entry"
        )
        source.notes.append(f"Not used: the {why}.")
        source.withheld |= dict.fromkeys([*unused, Q_MATRIX], f"The data has a {why}")
