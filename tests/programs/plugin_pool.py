"""Calls a plugin six times in forked workers, which leave by _exit, and then once itself."""

import ctypes
import multiprocessing
import sys

plugin = ctypes.CDLL(sys.argv[1])


def run(_):
    return plugin.plugin_run()


pool = multiprocessing.get_context("fork").Pool(2)
print(pool.map(run, range(6)))
pool.close()
pool.join()
print(run(None))
