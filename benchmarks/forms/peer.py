"""Beside obp 0.5.7, on its synthetic data: python -m benchmarks.forms.peer PART [--peers PYTHON]

agreement  the largest gap between its values and ours
accuracy   the recommended estimate's error and coverage, over 100 logs of 1,000 rounds
speed      its seconds and ours, from scores to intervals
recipes    every block of docs/migrating.md, with the real packages
"""

import argparse
import json
import os
import re
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.forms.accuracy import measure, show
from estimators import estimate, make_log
from tests.support.server import ROOT, Server

LOGS = 100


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


def agreement(name, arrays, answers):
    result = estimate(make_log(**fields_of(arrays)), list(answers), ci=None)
    print(name, {key: f"{abs(result[key].value - value):.0e}" for key, value in answers.items()})


def accuracy(name, arrays, answers):
    parts = zip(*(np.split(values, LOGS) for values in arrays.values()), strict=True)
    logs = (fields_of(dict(zip(arrays, part, strict=True))) for part in parts)
    show(name, measure(logs, answers["truth"]))


def speed(name, arrays, answers):
    names, times = ["sntis", "snpdis"] + ["sniips"] * name.endswith("True"), []
    for _ in range(3):
        start = time.perf_counter()
        estimate(make_log(**fields_of(arrays)), names)
        times.append(time.perf_counter() - start)
    theirs, ours = answers["seconds"], sorted(times)[1]
    shown = f"obp {theirs:.2f} s, ours {ours:.4f} s, {theirs / ours:.0f} x"
    print(f"{name}, {len(arrays['logger'])} lists: {shown}")


def recipes(python, folder):
    page = (ROOT / "docs/migrating.md").read_text(encoding="utf-8")
    code = "\n".join(re.findall(r"^```python\n(.*?)^```", page, re.MULTILINE | re.DOTALL))
    with Server(folder) as server:
        env = os.environ | {"OPE_URL": server.url, "PYTHONPATH": str(ROOT / "client")}
        subprocess.run([python, "-W", "ignore", "-c", code], env=env, check=True)


def main():
    parts = {each.__name__: each for each in (agreement, accuracy, speed)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("part", choices=[*parts, "recipes"])
    parser.add_argument("--peers", default=ROOT / ".venv-peers/bin/python")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        if options.part == "recipes":
            recipes(options.peers, folder)
            return
        script, quiet = Path(__file__).with_name("peer_process.py"), {"TQDM_DISABLE": "1"}
        subprocess.run(
            [options.peers, script, options.part, folder], env=os.environ | quiet, check=True
        )
        for index, (name, answers) in enumerate(
            json.loads((folder / "answers.json").read_text()).items()
        ):
            with np.load(folder / f"{index}.npz") as arrays:
                parts[options.part](name, dict(arrays), answers)


if __name__ == "__main__":
    main()
