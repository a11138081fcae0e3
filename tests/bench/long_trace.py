"""Usage: long_trace.py NAME CALLS SOURCE. Writes a trace of many short two-thread calls."""

import random
import sys

import traces

CALLS_A_MEMBER = 10_000


def events(calls, source, thread):
    """Times jitter as real ones do, so that the trace packs no better than a real one."""
    payload = bytearray(traces.pack(thread))
    for _ in range(calls):
        busy = random.randrange(900, 1100)
        counters = None if source == "none" else {
            traces.INSTRUCTIONS: 4000, traces.L1_BYTES: 12000, traces.DP_256: 1000,
            traces.TOOL_NS: random.randrange(100, 140)}
        payload += traces.event(1, busy + random.randrange(500, 600), busy, thread, counters)
        if thread == 0:
            payload += traces.event(0, random.randrange(100, 130), busy + 400, 2)
    return bytes(payload)


def main():
    name, calls, source = sys.argv[1], int(sys.argv[2]), sys.argv[3]
    random.seed(1)
    trace = traces.Trace(source)
    trace.region("short")
    payloads = [events(CALLS_A_MEMBER, source, thread) for thread in (0, 1)]
    for _ in range(calls // CALLS_A_MEMBER):
        for payload in payloads:
            trace.chunk(traces.EVENTS, payload)
        trace.flush()
    trace.save(name)


main()
