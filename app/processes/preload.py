"""Loads what work would import on first use, so that no request waits for an import."""

import pkgutil
from importlib import import_module

from app.datasets.convert import without_pandas
from estimators.runner import usable_cores

PACKAGES = ("estimators", "app.datasets", "app.reports")
MODULES = (
    "app.processes.child",
    "app.processes.tasks",
    "app.jobs.child",
    "app.web.summaries",
    "app.web.tables",
    "pyarrow.parquet",
)
# They belong to the API, and would bring FastAPI with them.
LEFT_OUT = ("app.datasets.routes", "app.datasets.upload")

with without_pandas():
    for package in PACKAGES:
        for module in pkgutil.walk_packages(import_module(package).__path__, f"{package}."):
            if module.name not in LEFT_OUT:
                import_module(module.name)
    for name in MODULES:
        import_module(name)
import_module("pyarrow").set_cpu_count(usable_cores())
