"""Runs a batch job on the installed wheel, with nothing else installed. It works on any system."""

import json
import shutil
import subprocess
import sysconfig
import tempfile
from pathlib import Path

import flakehouse

REPORT = '<testsuite name="cart"><testcase name="pays">{}</testcase></testsuite>'


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        store, report = Path(folder, "store"), Path(folder, "report.xml")
        house = flakehouse.connect(store)
        for launch in range(12):
            report.write_text(REPORT.format("<failure/>" * (launch % 2)))
            house.ingest(report, launch=launch, time=f"2026-01-{launch + 1:02}", branch="main", refresh=False)
        assert [defect["name"] for defect in house.refresh().opened] == ["pays"]
        assert house.compact().files_merged == 12
        assert "flaky_score" in house.query("flagged").columns

        command = shutil.which("flakehouse", path=sysconfig.get_path("scripts"))
        assert command, "the wheel did not install the command"
        scores = [command, "--store", str(store), "--output", "json", "sql", "SELECT flaky_score FROM case_scores"]
        assert json.loads(subprocess.check_output(scores)) == [{"flaky_score": 0.5}]
    print(f"flakehouse {flakehouse.__version__} works.")


if __name__ == "__main__":
    main()
