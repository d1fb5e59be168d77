"""A pytest plugin that runs a suite in many shuffled orders, and finds each flake's culprits by experiment.

    PYTHONPATH=bench pytest -p record_orders --orders-to suite.json.gz

`bench/suspects.py` scores such files. Each run is a fork of the process that collected the tests.
"""

from __future__ import annotations

import gzip
import json
import os
import random
from collections.abc import Sequence
from pathlib import Path

import pytest
from _pytest.runner import runtestprotocol

# Each of these is tried after every other test.
MOST_FLAKES = 12


def pytest_addoption(parser: pytest.Parser) -> None:
    """Adds the plugin's flags."""
    parser.addoption("--orders-to", type=Path, required=True, help="the file to write")
    parser.addoption("--orders", type=int, default=40, help="how many times to run the suite")
    parser.addoption("--orders-seed", type=int, default=1, help="another seed gives other orders")


def failures(items: Sequence[pytest.Item], order: Sequence[int]) -> dict[str, str]:
    """Runs these tests in a new process, and gives each failed one's message, as a JUnit report has it."""
    reading, writing = os.pipe()
    if os.fork() == 0:
        failed: dict[str, str] = {}
        for test, following in zip(order, [*(items[later] for later in order[1:]), None], strict=True):
            for report in runtestprotocol(items[test], log=False, nextitem=following):
                if report.failed:
                    crash = getattr(report.longrepr, "reprcrash", None)
                    failed.setdefault(str(test), crash.message if crash else report.longreprtext)
        with os.fdopen(writing, "w") as pipe:
            json.dump(failed, pipe)
        os._exit(0)
    os.close(writing)
    with os.fdopen(reading) as pipe:
        found: dict[str, str] = json.load(pipe)
    os.wait()
    return found


def truth(items: Sequence[pytest.Item], test: int) -> dict[str, object]:
    """The tests after which this one ends otherwise than it does alone."""
    fails_alone = str(test) in failures(items, [test])
    others = (other for other in range(len(items)) if other != test)
    culprits = [other for other in others if (str(test) in failures(items, [other, test])) != fails_alone]
    return {"kind": "brittle" if fails_alone else "victim", "culprits": culprits}


def pytest_runtestloop(session: pytest.Session) -> bool:
    """Takes the place of the usual run."""
    items, options = session.items, session.config.option
    luck = random.Random(options.orders_seed)
    options.tbstyle = "native"
    orders = [luck.sample(range(len(items)), len(items)) for _ in range(options.orders)]
    failed = [failures(items, order) for order in orders]
    flakes = [test for test in range(len(items)) if 0 < sum(str(test) in run for run in failed) < len(orders)]
    suite = {
        "tests": [item.nodeid.rsplit("::", 1) for item in items],
        "runs": [{"order": order, "failed": run, "skipped": []} for order, run in zip(orders, failed, strict=True)],
        "truth": {str(test): truth(items, test) for test in flakes[:MOST_FLAKES]},
    }
    options.orders_to.write_bytes(gzip.compress(json.dumps(suite).encode()))
    return True
