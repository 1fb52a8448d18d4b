"""What the processes of the other frameworks share. peer.py is the side that starts them."""

import ctypes
import json
import os
import re
import statistics
import sys
import time
from collections.abc import Callable
from itertools import pairwise
from pathlib import Path
from typing import TextIO

# A pool's threads spin for up to 0.2 s after their last work, which would slow the next program.
SPIN_SECONDS = 0.25


def keep_freed_memory() -> None:
    """Tells glibc never to return memory to the system, so that no step pays for page faults."""
    m_trim_threshold, m_mmap_max = -1, -4
    mallopt = ctypes.CDLL(None).mallopt
    if not (mallopt(m_trim_threshold, -1) and mallopt(m_mmap_max, 0)):
        sys.exit("mallopt refused its settings")


def take_standard_output() -> TextIO:
    """Keeps it for the answers: whatever a framework or its compiler prints goes to the errors."""
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    return answers


def median_ms(step: Callable[[], object], seconds: float) -> float:
    """The median time of a step, as `singa-like bench` reports it."""
    step()  # Wakes the threads and fills the caches.
    marks = [time.perf_counter()]
    while len(marks) == 1 or marks[-1] - marks[0] < seconds:
        step()
        marks.append(time.perf_counter())
    return 1000 * statistics.median(end - start for start, end in pairwise(marks))


def _peak_resident_bytes() -> int:
    return 1024 * int(re.findall(r"VmHWM:\s*(\d+) kB", Path("/proc/self/status").read_text())[0])


def serve(answers: TextIO, ms_per_step: Callable[[float], float], **facts: object) -> None:
    """Prints the facts as a line of JSON, to say that it is warm.

    Then, for each number on standard input, measures for that many seconds and prints another.
    """

    def answer(**values: object) -> None:
        time.sleep(SPIN_SECONDS)
        print(json.dumps(values), file=answers, flush=True)

    answer(**facts)
    for line in sys.stdin:
        answer(ms_per_step=ms_per_step(float(line)), peak_bytes=_peak_resident_bytes())
