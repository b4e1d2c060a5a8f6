"""Imported only by the fork server, so that each job's process starts with its code loaded."""
# ruff: noqa: E402

import gc
import importlib
import json
import signal
from typing import NoReturn

# Ctrl-C and a supervisor's stop reach the whole process group. The worker decides what follows.
signal.signal(signal.SIGINT, signal.SIG_IGN)
signal.signal(signal.SIGTERM, signal.SIG_IGN)

import app.cli  # Each child imports the `ope` script again.
import app.jobs.child  # noqa: F401
from app.analyses import ANALYSES
from app.body import JSON
from app.datasets.errors import no_dataset
from app.execution import prepare
from app.memory import keep_freed_memory
from estimators.runner import Runner


def _no_dataset(dataset_id: str) -> NoReturn:
    raise no_dataset()


# What the analyses import on first use, which each job would pay for. scikit-learn is left out:
# it would hold up the first job after each start for seconds, and the fits that need it are long.
for _module in (
    "scipy.special",
    "scipy.sparse.csgraph",
    "estimators.analyses.compare.risk",
    "estimators.analyses.distribution.answer",
    "estimators.core.cdf.supplied",
    "estimators.nuisance.values.tabular",
    "estimators.nuisance.ratio.tabular",
    "estimators.nuisance.process.tabular",
):
    importlib.import_module(_module)

# One small run builds the tables that are made on first use.
_example = json.dumps(ANALYSES[0].request.model_json_schema()["examples"][0]).encode()
prepare(ANALYSES[0], _example, JSON, _no_dataset).run(Runner())
gc.freeze()
keep_freed_memory()
