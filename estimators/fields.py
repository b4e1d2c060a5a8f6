"""The names of the fields of a request, in the groups that are alternatives or go together."""

MARKERS = ("step_per_trajectory", "trajectory_length", "trajectory_id", "done")
ENDINGS = ("done", "terminated", "truncated")
DESIGN = ("cluster_id", "sample_weight")
STATES = ("state", "state_features")

LOG_PSCORE = "log_pscore"
LOGGER_DIST = "behavior_policy_action_dist"
LOGGERS = ("pscore", LOGGER_DIST, LOG_PSCORE)
LOGGER_RULE = "behavior_policy"
LOGGER_ID, EACH_LOGGER = "logger_id", "logger_pscore"

DIST = "evaluation_policy_action_dist"
TARGET_PSCORE = "evaluation_policy_pscore"
CHOICE = "evaluation_policy_action"
RULE = "evaluation_policy"
TARGETS = (DIST, TARGET_PSCORE, CHOICE, RULE)

CANDIDATES, GROUPS = "candidates", "action_group"
# The chance of the logged item in its slot, or of the logged action's group.
LOGGER_MARGINAL, TARGET_MARGINAL = "marginal_pscore", "evaluation_policy_marginal_pscore"

Q_MATRIX = "state_action_value_prediction"
LOGGED_Q = "logged_action_value_prediction"
VALUES = "state_value_prediction"
INITIAL = "initial_state_value_prediction"
VALUE_COLUMNS = (LOGGED_Q, VALUES)
# Each is of one reward.
PREDICTIONS = (Q_MATRIX, *VALUE_COLUMNS, INITIAL)

STATE_WEIGHT = "state_marginal_importance_weight"
PAIR_WEIGHT = "state_action_marginal_importance_weight"
MARGINALS = (STATE_WEIGHT, PAIR_WEIGHT)

# What an estimator may need, and the service can fit.
MODELS = (VALUES, *MARGINALS)
