"""The service under load, failure and odd input. Each exits with 1 on a fault."""
