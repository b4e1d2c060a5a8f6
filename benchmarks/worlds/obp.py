"""obp's worlds by name, and its arrays as our fields. `peers/obp_data.py` draws them."""

from benchmarks.peers.calls import split

# The generator, and its settings.
WITH_CONTEXTS = {
    "digits, good logger": ("digits", [0.8]),
    "digits, poor logger": ("digits", [0.2]),
    "synthetic bandit": ("bandit", []),
}
STRUCTURED = {
    "slates, independent": ("slates", ["independent"]),
    "slates, cascade": ("slates", ["cascade_additive"]),
    "slates, all slots interact": ("slates", ["standard_decay"]),
    "embeddings": ("embeddings", [0]),
    "embeddings, half hidden": ("embeddings", [1]),
    "three loggers": ("loggers", []),
}


def fields_of(arrays):
    if "logger" in arrays:
        return {
            "step_per_trajectory": len(arrays["action"]) // len(arrays["logger"]),
            "action": arrays["action"],
            "reward": arrays["reward"],
            "ranking": True,
            "behavior_policy": {"scores": arrays["logger"], "temperature": 1},
            "evaluation_policy": {"scores": arrays["target"], "temperature": 1},
        }
    fields = {name: values for name, values in arrays.items() if name != "each"}
    each = {"logger_pscore": dict(enumerate(arrays["each"].T))} if "each" in arrays else {}
    return fields | each | {"step_per_trajectory": 1}


def unpacked(pool, logs):
    """From `obp.answers`: each log's fields, obp's numbers by estimator, and the truth."""
    arrays = dict(pool)
    theirs = {name[4:]: arrays.pop(name) for name in pool if name.startswith("obp ")}
    truth = float(arrays.pop("truth"))
    return [fields_of(each) for each in split(arrays, logs)], theirs, truth
