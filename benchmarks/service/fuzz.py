"""A long Schemathesis run over the whole OpenAPI document. Its summary counts the cases."""

import typer

from tests.support.fuzz import fuzz


def main(examples: int = 20, seed: int = 1):
    code, report, failures = fuzz(
        f"--max-examples={examples}", f"--seed={seed}", "--no-shrink", "--continue-on-failure"
    )
    print(report, *failures, f"{len(failures)} failures in the service's log", sep="\n")
    raise typer.Exit(code or int(bool(failures)))
