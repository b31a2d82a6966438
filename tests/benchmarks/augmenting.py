"""`make bench-data`: `wastelens augment` on materials, at two sizes of order. Use idle cores."""

import os
import subprocess
import tempfile
import time
from pathlib import Path

from tests.support.data import DATA
from tests.support.servers import WASTELENS


def main():
    for method in ("classical", "pasted"):
        for count in (1000, 10_000):
            with tempfile.TemporaryDirectory() as folder:
                command = [WASTELENS, "augment", DATA / "materials", "--method", method]
                command += ["--count", str(count), "--side", "416", "--out", Path(folder, "set")]
                started = time.perf_counter()
                quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
                child = subprocess.Popen([*command, "--sheet", Path(folder, "sheet.png")], **quiet)
                _, status, usage = os.wait4(child.pid, 0)
                seconds = time.perf_counter() - started
            assert status == 0
            rate, megabytes = count / seconds, usage.ru_maxrss / 1000
            print(f"{method}, {count}: {seconds:.1f} s, {rate:.0f} a second, {megabytes:.0f} MB")


if __name__ == "__main__":
    main()
