"""Usage: kill_at_random.py KILLS LIBRARY COMMAND...

Kills the preloaded command at seeded moments, in several ways. Each time, the files in WATCH must
be back within a second. Prints how many kills came while a limit was changed.
"""

import os
import random
import signal
import subprocess
import sys
import time
from pathlib import Path


def limits():
    return [Path(path).read_text() for path in os.environ["WATCH"].split()]


def is_settled(found):
    return not os.listdir(os.environ["UCPROF_STATE"]) and limits() == found


def wait_until(condition, seconds):
    deadline = time.monotonic() + seconds
    while not (holds := condition()) and time.monotonic() < deadline:
        time.sleep(0.0005)
    return holds


def main(kills, library, *command):
    seeded, found, while_capped = random.Random(7), limits(), 0
    os.mkdir(os.environ["UCPROF_STATE"], 0o700)
    for kill in range(int(kills)):
        program = subprocess.Popen(command, env={**os.environ, "LD_PRELOAD": library},
                                   start_new_session=True)
        # Half of the moments fall into the start, and the rest among the switches.
        if kill % 2:
            wait_until(lambda: limits() != found, 10)
        time.sleep(seeded.uniform(0, 0.015))
        while_capped += limits() != found
        number = seeded.choice([signal.SIGKILL, signal.SIGKILL, signal.SIGTERM, signal.SIGABRT])
        seeded.choice([os.kill, os.killpg])(program.pid, number)
        if program.wait() != -number:
            sys.exit(f"kill {kill}: status {program.returncode} after signal {number}")
        if not wait_until(lambda: is_settled(found), 1):
            sys.exit(f"kill {kill}: {limits()} in place of {found}")
    print(while_capped)


main(*sys.argv[1:])
