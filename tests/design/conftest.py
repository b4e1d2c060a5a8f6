from tests.cli.conftest import ope
from tests.estimators.conftest import panels

__all__ = ["ope", "panels"]
