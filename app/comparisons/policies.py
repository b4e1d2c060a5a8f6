"""One checked log for each policy: the shared `data`, and no other policy's columns."""

from collections.abc import Mapping
from typing import Any

from app.comparisons.schemas import MAX_NAME_LENGTH, SharedData
from app.data.logs import load_log
from app.data.schemas import Data, LoggedFields, PolicyFields
from app.data.source import Source
from app.errors import ServiceError
from estimators.analyses.compare.candidates import PolicyError, naming, sharing
from estimators.data import grouping
from estimators.data.log import Log
from estimators.data.validation import INITIAL, MARGINALS, Q_MATRIX, TARGETS, VALUE_COLUMNS
from estimators.errors import DataError

# Policies times steps: every policy's weights stay in memory until all have been resampled. So do
# its matrices, of which this many columns take as much room.
MAX_POLICY_STEPS = 100_000_000
_COLUMNS_A_STEP = 8
_OWN_COLUMNS = (VALUE_COLUMNS[1], INITIAL, *MARGINALS)


def load_policies(
    source: Source,
    data: SharedData,
    policies: Mapping[str, PolicyFields],
    needs: set[str],
    optional: tuple[str, ...],
) -> dict[str, Log]:
    """`needs` and `optional` are as for `load_log`."""
    _check_names(policies)
    shared = {name: getattr(data, name) for name in data.model_fields_set - {Q_MATRIX}}
    base = load_log(source, LoggedFields.model_construct(**shared))
    rewards = _reward_model(source, data, base)
    _group_once(source, shared)
    logs = {}
    for name, policy in policies.items():
        # A field that is null keeps the stored column of its name out.
        own = dict(policy)
        if _takes_reward_model(policy):
            own[Q_MATRIX] = rewards
        with naming(name):
            log = load_log(source, Data.model_construct(**shared, **own), needs, optional)
        _check_size(len(policies), log)
        logs[name] = sharing(base, log)
    _check_borrowing(source, policies, base)
    _note_unused(source, policies, used=[Q_MATRIX] * (rewards is not None))
    return logs


def explain(source: Source, error: PolicyError) -> ServiceError:
    """The 422, with the field's whole path if it is the policy's own."""
    problem, name = source.explain(error).problem, error.policy
    if error.field in PolicyFields.model_fields:
        field, detail = f"policies.{name}.{error.field}", f"policies.{name}.{problem.detail}"
    else:
        field, detail = error.field, f"With the policy {name!r}, {problem.detail}"
    return ServiceError(422, problem.code, detail, field=field, row=problem.row)


def _check_names(policies: Mapping[str, PolicyFields]) -> None:
    for name in policies:
        if not name.strip() or len(name) > MAX_NAME_LENGTH:
            rule = f"a name needs 1 to {MAX_NAME_LENGTH} characters, not all of them spaces"
            raise DataError("policies", f"{name[:40]!r} will not do: {rule}")


def _check_size(n_policies: int, log: Log) -> None:
    matrices = (
        log.evaluation_policy_action_dist,
        log.state_action_value_prediction,
        log.state_features,
    )
    cells = sum(matrix.size for matrix in matrices if matrix is not None)
    most = max(MAX_POLICY_STEPS // (log.episodes.n_steps + cells // _COLUMNS_A_STEP), 2)
    if n_policies > most:
        detail = (
            f"On a log of this size, a request may compare {most:,} policies. Split them"
            " among several requests, and divide alpha by the number of requests."
        )
        raise ServiceError(413, "too_large", detail, field="policies")


def _group_once(source: Source, shared: dict[str, Any]) -> None:
    """Sort inline rows into episodes for all policies. A dataset keeps its own order."""
    if source.dataset is None and (ids := shared.get("trajectory_id")) is not None:
        shared.update(trajectory_id=grouping.by_id(ids, shared.get("step")), step=None)


def _reward_model(source: Source, data: SharedData, base: Log) -> Any:
    """The Q̂ that all policies may share, if there is one: with one step, Q̂ is the mean reward."""
    common = base.episodes.horizon == 1 and not base.continuous
    if data.state_action_value_prediction is not None and not common:
        raise DataError(
            Q_MATRIX,
            "depends on the policy, unless episodes have one step and actions are discrete: give"
            " each policy its own in policies",
        )
    return source.named(data, [Q_MATRIX]).get(Q_MATRIX) if common else None


def _takes_reward_model(policy: PolicyFields) -> bool:
    """A policy needs its chance of every action to average the model, and may opt out by null."""
    own_model = Q_MATRIX in policy.model_fields_set or policy.state_value_prediction is not None
    return not own_model and policy.evaluation_policy_pscore is None


def _check_borrowing(source: Source, policies: Mapping[str, PolicyFields], base: Log) -> None:
    """Refuse one stored column as the V or ρ of two different targets: it fits one at most."""
    owners: dict[tuple[str, str], tuple[str, list[Any]]] = {}
    # With one step, every policy meets the same states.
    fields = [f for f in _OWN_COLUMNS if f != MARGINALS[0] or base.episodes.horizon > 1]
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
                raise PolicyError(name, DataError(field, message))


def _note_unused(source: Source, policies: Mapping[str, PolicyFields], used: list[str]) -> None:
    named = {field for policy in policies.values() for field in policy.model_fields_set}
    models = [f for f in PolicyFields.model_fields if f not in (*TARGETS, *used, *named)]
    if unused := [field for field in models if source.has(field)]:
        source.notes.append(
            f"Not used: the stored {', '.join(unused)}, which can fit one policy only. To use such"
            " a column, name it in that policy's entry."
        )
