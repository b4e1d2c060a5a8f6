import ast
import doctest
import sys
from pathlib import Path

import estimators

ALLOWED = {
    "estimators",
    "numpy",
    "scipy",
    "sklearn",
    "threadpoolctl",
    "joblib",
    "typing_extensions",
}
NO_BUSINESS_HERE = {"http", "urllib", "socket", "pathlib", "pickle", "sqlite3"}
# Removing one of these breaks users' programs, and needs an upgrade step in the changelog.
FOR_USERS = """
    CATALOGUE DataError Estimate Evaluation Evaluator FitOptions Log Mean Policy Runner Settings
    Statistic compare estimate estimate_distributions expectation improve infer make_draws
    make_log make_policy stack state_values
"""
FOR_THE_SERVICE = """
    CDF_ESTIMATORS FORMAT_VERSIONS HOLDOUT LARGEST LEVELS METHODS OTHER_VERSION REASONS
    SMALLEST_ALPHA AlmSetting Asked Auto Checkpoint Comparison Criteria Distributions Estimator
    ExpectationMethod Expectations FeatureKind Grouping Improvement Kernel RankBy StateValues
    Task ValueMethod Visit WeightMethod by_id fields_read plan_comparison plan_distributions
    plan_estimate plan_expectation plan_improvement plan_state_values seed_or_drawn
    MOST_CONFOUNDING MOST_HORIZON RESAMPLES indicators seem_clustered FITS misfits
    Direction MOST_METRICS with_segments Lists
"""


def test_the_public_names_are_these():
    assert sorted(estimators.__all__) == sorted((FOR_USERS + FOR_THE_SERVICE).split())
    assert all(hasattr(estimators, name) for name in estimators.__all__)


def test_estimators_imports_nothing_of_the_app_http_or_files():
    imported = set()
    for file in Path(estimators.__file__).parent.rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                imported |= {alias.name.split(".")[0] for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                imported.add(node.module.split(".")[0])
    assert "numpy" in imported
    assert imported <= ALLOWED | (sys.stdlib_module_names - NO_BUSINESS_HERE)


def test_the_example_in_the_package_docstring():
    assert doctest.testmod(estimators) == (0, 2)
