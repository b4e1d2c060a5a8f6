"""The fields of a log, with one row for each logged step."""

from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BeforeValidator, Field, model_validator
from pydantic_core import PydanticCustomError

from app.analysis import Schema, about
from app.data.arrays import (
    Actions,
    Features,
    Flags,
    JointLabels,
    LabelLists,
    Labels,
    Matrix,
    Steps,
    Vector,
    VectorOrMatrix,
)
from app.data.limits import MAX_STEPS
from app.data.rules import Rule


def _as_list(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.ndarray) else value


class PolicyFields(Schema):
    """What belongs to one target policy."""

    evaluation_policy_action_dist: Matrix | None = about(
        "The target's chance of every action, (N, A). Give this or one of the next three."
    )
    evaluation_policy_pscore: VectorOrMatrix | None = about(
        "The target's chance, or density, of the logged action alone, (N)."
    )
    evaluation_policy_action: Actions | None = about(
        "A deterministic target's choice, in the same form as `action`."
    )
    evaluation_policy: Rule | None = about(
        "The target as a rule: a constant, uniform, scores, a Gaussian or a table."
    )
    evaluation_policy_marginal_pscore: Vector | None = about(
        "The target's chance of this item in this slot or, in one-step episodes, of this action's"
        " group, (N). It is worked out where the target has scores or a distribution."
    )
    state_action_value_prediction: Matrix | None = about(
        "Q̂ of the target for every action or candidate, (N, A). For continuous actions, (N, 2):"
        " the logged action's, then the target's."
    )
    logged_action_value_prediction: Vector | None = about(
        "Q̂ of the logged action, (N). With `state_value_prediction`, it replaces the matrix."
    )
    state_value_prediction: Vector | None = about("The target's mean of Q̂ in each state, (N).")
    initial_state_value_prediction: Vector | None = about(
        "The value of each episode's first state, (n), in the order that the episodes first appear."
    )
    state_marginal_importance_weight: Vector | None = about(
        "How much more often the target is in this state at this step, (N)."
    )
    state_action_marginal_importance_weight: Vector | None = about(
        "The same for the state and the logged action, (N)."
    )


class DesignFields(Schema):
    """How the rows were drawn."""

    cluster_id: JointLabels | None = about(
        "The independent unit of each row, such as a user, a patient or a site, (N). An episode"
        " lies in one. Without it, every episode counts as independent of the others."
    )
    sample_weight: Vector | None = about(
        "How many episodes this row's one stands for, such as 1 / the rate at which it was kept,"
        " (N). It adds no evidence: intervals count rows, not weights."
    )


class LoggedFields(DesignFields):
    """What the logging policy did."""

    step_per_trajectory: Annotated[int, Field(ge=1, le=MAX_STEPS)] | None = about(
        "The length of every episode; 1 for a bandit log. Give this or one of the next three."
    )
    trajectory_length: Vector | None = about("Each episode's length, (n).")
    trajectory_id: Labels | None = about("Each row's episode, (N). Rows may come in any order.")
    done: Flags | None = about(
        "True in each episode's last row, in any of its columns. Two are `terminated` and"
        " `truncated`."
    )
    terminated: Flags | None = about("True where the episode really ended, (N).")
    truncated: Flags | None = about(
        "True where the record stops though the episode went on, (N). The two mark episodes by"
        " themselves, or stand beside another marker."
    )
    step: Steps | None = about("With `trajectory_id`: step numbers or times that order the rows.")
    reward: Vector | None = about("The step's reward, (N). Required.")
    pscore: VectorOrMatrix | None = about(
        "The logging policy's chance, or density, of the logged action, (N)."
    )
    log_pscore: VectorOrMatrix | None = about("In place of `pscore`: its natural logarithm, (N).")
    behavior_policy_action_dist: Matrix | None = about(
        "In place of `pscore`: the logging policy's chance of every action, (N, A). The check of"
        " support is then exact."
    )
    behavior_policy: Rule | None = about(
        "In place of `pscore`: the logging policy as a rule, in the forms of `evaluation_policy`."
    )
    marginal_pscore: Vector | None = about(
        "The logging policy's chance of this item in this slot or, in one-step episodes, of this"
        " action's group, (N)."
    )
    logger_id: Labels | None = about(
        "Which logging policy made each episode, (N). Loggers are strata."
    )
    logger_pscore: dict[str, Vector] | None = about(
        "For each logger, its chance of every row's action, (N). The weights are then against the"
        " loggers' mixture."
    )
    ranking: bool | None = about(
        "Whether each episode is a list that was shown, with no item twice. By default, it is where"
        " scores stay the same through an episode and no action is repeated."
    )
    candidates: LabelLists | None = about(
        "The actions on offer: a list of any length for each row, or for each episode. Scores then"
        " follow it."
    )
    action_group: LabelLists | None = about(
        "Each action's group, (A); or the logged action's, (N); or each candidate's."
    )
    action: Actions | None = about(
        "Indices from 0, or labels listed in `action_labels`, (N); if continuous, (N, d)."
    )
    action_type: Literal["discrete", "continuous"] = "discrete"
    action_labels: Annotated[list[str] | list[int], BeforeValidator(_as_list)] | None = about(
        "The actions' names, in the order of the matrices' columns."
    )
    state: JointLabels | None = about(
        "State ids, (N), or several stored columns. Lets the service fit what is missing."
    )
    state_features: Features | None = about(
        "In place of `state`, (N, f): numbers, text for a category, and null for a gap."
    )

    def logged(self) -> "LoggedFields":
        """These fields alone, without those of any policy."""
        given = self.model_fields_set & LoggedFields.model_fields.keys()
        return LoggedFields.model_construct(**{name: getattr(self, name) for name in given})


class Data(PolicyFields, LoggedFields):
    """A log and one target policy. With `dataset_id`, an omitted field is the stored column of
    that name, and a field may name a column, or a list of columns for a matrix.
    """


class SharedData(LoggedFields):
    """The log that all policies share. With `dataset_id`, an omitted field is the stored column of
    that name.
    """

    segment: JointLabels | None = about(
        "Labels to break the scorecard down by, (N), or several stored columns. An episode is in"
        " the segment of its first row."
    )
    state_action_value_prediction: Matrix | None = about(
        "Only for one-step episodes with discrete actions, where it is the same for every policy:"
        " the predicted reward of each action, (N, A)."
    )

    @model_validator(mode="before")
    @classmethod
    def _refuse_policy_fields(cls, data: Any) -> Any:
        for name in data if isinstance(data, dict) else ():
            if name in PolicyFields.model_fields and name not in cls.model_fields:
                message = "{name} describes one policy, so it belongs in its entry of policies"
                raise PydanticCustomError("misplaced", message, {"name": name})
        return data
