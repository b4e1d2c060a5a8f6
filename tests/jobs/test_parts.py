"""A split run of blocks gives the rows of a whole one, whoever computed which part."""

import itertools
import time

import numpy as np
import pytest

from app.jobs import parts
from app.jobs.parts import PartDone, SplitRunner
from estimators import Runner

BLOCKS = range(3, 203)


class Work:
    def __init__(self, seed=0):
        self.seed, self.done = seed, []

    def __call__(self, block):
        self.done.append(block)
        return np.random.default_rng([self.seed, block]).normal(size=(4, 2))


@pytest.fixture
def runner(tmp_path, monkeypatch):
    """Makes runners that split all that they can."""
    monkeypatch.setattr(parts, "PART_TO_SETUP", 0)
    monkeypatch.setattr(parts, "MAX_PARTS", 7)
    monkeypatch.setattr(time, "thread_time", itertools.count().__next__)
    defaults = {"folder": tmp_path, "part_seconds": 1, "offer": lambda parts: None, "threads": 2}
    return lambda **options: SplitRunner(**defaults | options)


def whole(seed=0):
    return Runner().run_blocks(Work(seed), BLOCKS)


@pytest.mark.parametrize(("part_seconds", "files"), [(1, 7), (1000, 0)])
def test_each_block_but_the_timed_one_runs_once_split_or_not(runner, tmp_path, part_seconds, files):
    work = Work()
    assert np.array_equal(runner(part_seconds=part_seconds).run_blocks(work, BLOCKS), whole())
    assert sorted(block for block in work.done if block != BLOCKS[0]) == list(BLOCKS[1:])
    assert len(list(tmp_path.glob("*.npy"))) == files


def test_a_restart_computes_only_what_was_not_saved(runner, tmp_path):
    runner().run_blocks(Work(), BLOCKS)
    next(tmp_path.glob("*-1-*.npy")).unlink()
    work = Work()
    assert np.array_equal(runner(part_seconds=50).run_blocks(work, BLOCKS), whole())
    assert set(work.done) == set(BLOCKS[:30])


def test_parts_of_another_computation_are_never_used(runner):
    runner().run_blocks(Work(seed=1), BLOCKS)
    assert np.array_equal(runner().run_blocks(Work(), BLOCKS), whole())


@pytest.mark.parametrize(("helper_seed", "blocks_left"), [(0, 30), (1, 200)])
def test_helpers_save_the_parts_on_offer_if_they_compute_alike(runner, helper_seed, blocks_left):
    def analysis(runner, work):
        runner.stage(0, 0.1).run_blocks(Work(seed=9), range(2))
        return runner.stage(0.1, 1).run_blocks(work, BLOCKS)

    def help_with(offered):
        for part in offered:
            with pytest.raises(PartDone):
                analysis(runner(only=part), Work(helper_seed))

    work = Work()
    assert np.array_equal(analysis(runner(offer=help_with), work), whole())
    assert len(set(work.done)) == blocks_left
