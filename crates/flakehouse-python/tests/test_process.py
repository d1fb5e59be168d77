"""Threads, signals, forks and the command. A call that would hang fails by pytest's `faulthandler_timeout`."""

import json
import multiprocessing
import os
import pickle
import signal
import subprocess
import sys
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from importlib import metadata, resources
from pathlib import Path

import flakehouse
import pytest
from support import COMMAND, ENDLESS, SILENT, command, history, rows

# Only a call that releases the GIL lets the timer's thread send the signal.
# pandas is imported first, so that the signal does not land in pyarrow's import of it.
INTERRUPTED = """
import contextlib, os, signal, threading, flakehouse, pandas, polars, pyarrow
signal.signal(signal.SIGINT, signal.default_int_handler)
house = flakehouse.connect("store")
result = house.sql({endless!r})
threading.Timer(0.5, os.kill, [os.getpid(), signal.SIGINT]).start()
try:
    {call}
except KeyboardInterrupt:
    print("interrupted, and then", pyarrow.table(house.sql("SELECT 1")).num_rows)
"""


@pytest.mark.parametrize(
    "call",
    [
        f"house.sql({SILENT!r})",
        "result.to_polars()",
        # A reader raises its own error first. Swallowing that must not swallow Ctrl-C.
        "with contextlib.suppress(Exception): pyarrow.table(result)",
        "with contextlib.suppress(Exception): polars.DataFrame(result)",
        "result.to_pandas()",
        "os.mkfifo('pipe.xml'); house.ingest('pipe.xml')",
        "os.mkfifo('pipe.csv'); house.import_table('pipe.csv')",
        f"house.import_table(house.sql('SELECT 1 AS launch_id, value AS name, 1 AS status FROM ({ENDLESS})'))",
    ],
)
def test_ctrl_c_stops_a_call(call):
    script = INTERRUPTED.format(endless=ENDLESS, call=call)
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "interrupted, and then 1\n"), done.stderr
    assert not Path("store").exists()


def test_a_schedulers_time_limit_stops_a_call(house):
    def give_up(*_):
        raise TimeoutError

    before = signal.signal(signal.SIGALRM, give_up)
    try:
        for call in lambda: house.sql(SILENT), house.sql(ENDLESS).to_polars:
            with pytest.raises(TimeoutError):
                signal.setitimer(signal.ITIMER_REAL, 0.3)
                call()
    finally:
        signal.signal(signal.SIGALRM, before)


def test_threads_share_a_connection(house):
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda day: house.import_table(history(day, pays="P")), range(3)))
    assert rows(house.sql("SELECT passes FROM case_scores")) == [(3,)]


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_connection_and_a_result_survive_a_fork(house):
    house.import_table(history(pays="P"))
    count = house.sql("SELECT count(*) FROM attempts")

    def task():
        assert rows(count) == [(1,)]
        house.import_table(history(1, pays="P"))

    child = multiprocessing.get_context("fork").Process(target=task)
    child.start()
    child.join()
    assert (child.exitcode, rows(house.sql("SELECT passes FROM case_scores"))) == (0, [(2,)])


def test_a_pickled_connection_keeps_its_store(house):
    house.import_table(history(pays="P"))
    os.chdir("store")
    assert rows(pickle.loads(pickle.dumps(house)).sql("SELECT name FROM attempts")) == [("pays",)]


def test_the_command_has_its_output_and_exit_codes(shop_store):
    found = command("--store", shop_store, "--output=json", "sql", input="SELECT name FROM defects")
    assert (found.returncode, json.loads(found.stdout)) == (0, [{"name": "pays"}])
    assert command("--version").stdout == f"flakehouse {metadata.version('flakehouse')}\n"
    assert [command(*words).returncode for words in (["sq"], ["sql", "SELECT nothing"])] == [2, 3]
    as_module = subprocess.run([sys.executable, "-m", "flakehouse", "--help"], capture_output=True, text=True)
    assert "Usage: flakehouse " in as_module.stdout


def started(*arguments):
    def heed_ctrl_c():
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    return subprocess.Popen([COMMAND, *arguments], stdout=subprocess.PIPE, text=True, preexec_fn=heed_ctrl_c)


def test_ctrl_c_ends_the_command():
    with started("--output=csv", "sql", ENDLESS) as query:
        assert query.stdout.readline() == "value\n"
        query.send_signal(signal.SIGINT)
        assert query.wait() == -signal.SIGINT


def test_the_command_serves_and_stops_cleanly():
    with started("serve", "--listen=127.0.0.1:0") as server:
        try:
            direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            assert direct.open(f"{server.stdout.readline().split()[-1]}/healthz").status == 200
        finally:
            server.send_signal(signal.SIGINT)
        assert server.wait() == 0


def test_the_stubs_match_the_module():
    assert resources.files(flakehouse).joinpath("py.typed").is_file()
    stubtest = [sys.executable, "-m", "mypy.stubtest", "flakehouse._native"]
    done = subprocess.run(stubtest, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
