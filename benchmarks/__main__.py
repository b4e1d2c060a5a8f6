"""python -m benchmarks GROUP [NAME] [options]

Without a NAME, the whole group runs, and each option goes to the benchmarks that take it.
`--help` after a NAME gives its method and its options."""

import inspect
import pkgutil
import subprocess
import sys
from importlib import import_module

import typer

GROUPS = ("accuracy", "speed", "service")


def benchmarks(group):
    """Each module of a group's folder is one benchmark, with a docstring and a `main`."""
    found = pkgutil.iter_modules(import_module(f"benchmarks.{group}").__path__)
    return [module.name.replace("_", "-") for module in found]


def load(group, name):
    return import_module(f"benchmarks.{group}.{name.replace('-', '_')}")


def print_list():
    print(__doc__)
    for group in GROUPS:
        print(f"\n{group}: {import_module(f'benchmarks.{group}').__doc__}")
        for name in benchmarks(group):
            print(f"  {name:15}{load(group, name).__doc__.splitlines()[0]}")


def run_one(group, name, arguments):
    module = load(group, name)
    app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
    app.command(help=module.__doc__)(module.main)
    app(arguments, prog_name=f"python -m benchmarks {group} {name}")


def by_parameter(arguments):
    """Each word of the options, with the parameter that it belongs to."""
    parameter = None
    for word in arguments:
        if word.startswith("--"):
            parameter = word[2:].partition("=")[0].replace("-", "_")
        yield parameter, word


def run_group(group, arguments):
    """Each in a process of its own, so that none inherits another's memory, or its failure."""
    takes = {n: inspect.signature(load(group, n).main).parameters for n in benchmarks(group)}
    options, failed = list(by_parameter(arguments)), []
    for parameter, word in options:
        if not any(parameter in parameters for parameters in takes.values()):
            sys.exit(f"{word} is neither a benchmark of {group} nor an option of one.")
    for name, parameters in takes.items():
        print(f"\n## {group} {name}", flush=True)
        if any(each.default is each.empty for each in parameters.values()):
            print("It needs an argument, so run it by name.")
            continue
        own = [word for parameter, word in options if parameter in parameters]
        if subprocess.run([sys.executable, "-m", "benchmarks", group, name, *own]).returncode:
            failed.append(name)
    sys.exit(f"Failed: {', '.join(failed)}" if failed else 0)


def main(arguments):
    match arguments:
        case [group, name, *rest] if group in GROUPS and name in benchmarks(group):
            run_one(group, name, rest)
        case [] | ["--help"] | [_, "--help"]:
            print_list()
        case [group, *rest] if group in GROUPS:
            run_group(group, rest)
        case _:
            sys.exit(f"{arguments[0]} is not one of {', '.join(GROUPS)}.")


if __name__ == "__main__":
    main(sys.argv[1:])
