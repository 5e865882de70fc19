"""The memory of a process tree, as the sum of PSS, so that a page that workers share counts once."""

import os
import re
import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

SAMPLE_SECONDS = 0.1
FORKED_WITHOUT_EXEC = 0x40


def megabytes(root: int) -> float:
    children = defaultdict(list)
    for pid in map(int, filter(str.isdigit, os.listdir("/proc"))):
        with suppress(FileNotFoundError, ProcessLookupError):
            fields = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()
            age = time.clock_gettime(time.CLOCK_BOOTTIME) - int(fields[19]) / os.sysconf("SC_CLK_TCK")
            # Between vfork and exec, a child reports all of its parent's memory as its own.
            if not (int(fields[6]) & FORKED_WITHOUT_EXEC and age < 1):
                children[int(fields[1])].append(pid)
    kilobytes, tree = 0, [root]
    while tree:
        pid = tree.pop()
        tree += children[pid]
        with suppress(FileNotFoundError, ProcessLookupError):
            rollup = Path(f"/proc/{pid}/smaps_rollup").read_text()
            kilobytes += sum(map(int, re.findall(r"^Pss: +(\d+)", rollup, re.MULTILINE)))
    return kilobytes / 1024


@contextmanager
def sampling(root: int) -> Iterator[list[float]]:
    samples, stop = [megabytes(root)], threading.Event()

    def sample() -> None:
        while not stop.wait(SAMPLE_SECONDS):
            samples.append(megabytes(root))

    thread = threading.Thread(target=sample)
    thread.start()
    try:
        yield samples
    finally:
        stop.set()
        thread.join()
