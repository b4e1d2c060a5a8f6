from tests.cli.conftest import ope

__all__ = ["ope"]
