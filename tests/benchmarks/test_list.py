"""The benchmarks are too slow to run here, but none may lose the code that it imports."""

import pytest

from benchmarks.__main__ import GROUPS, main
from tests.support.server import ROOT

FOUND = [
    (group, file.stem.replace("_", "-"))
    for group in GROUPS
    for file in sorted((ROOT / "benchmarks" / group).glob("[!_]*.py"))
]


def test_every_benchmark_imports_is_listed_and_explains_its_options(capsys):
    main([])
    sections = {part.partition(":")[0]: part for part in capsys.readouterr().out.split("\n\n")}
    assert {group for group, _ in FOUND} == set(GROUPS)
    for group, name in FOUND:
        assert f"\n  {name} " in sections[group]
        with pytest.raises(SystemExit, match=r"^0$"):
            main([group, name, "--help"])
        assert f"benchmarks {group} {name} [OPTIONS]" in capsys.readouterr().out


def test_a_misspelt_name_runs_nothing():
    with pytest.raises(SystemExit, match="mark is neither"):
        main(["speed", "mark"])
