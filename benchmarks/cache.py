"""Logs, true values and the peers' answers, kept in the temporary directory once made.

None of them depends on our estimators. Delete the folder after changing a world or a peer.
"""

import tempfile
from pathlib import Path

import numpy as np

FOLDER = Path(tempfile.gettempdir()) / "ope-benchmarks"


def kept(name, make):
    """The arrays that `make()` returns by name."""
    path = FOLDER / f"{name}.npz"
    if not path.exists():
        FOLDER.mkdir(exist_ok=True)
        np.savez(draft := FOLDER / f"{name}.draft.npz", **make())
        draft.rename(path)
    return dict(np.load(path))
