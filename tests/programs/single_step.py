"""Counts a command's FLOPs between two SIGWINCHs, with ptrace and objdump. x86-64, one thread.

Work in the OpenMP runtime is left out. Status 77 means that it cannot count here.
"""

import collections
import ctypes
import os
import re
import signal
import subprocess
import sys
import tempfile

TRACEME, PEEKUSER, CONT, SINGLESTEP = 0, 3, 7, 9
RIP_OFFSET = 16 * 8
LONGEST_INSTRUCTION = 15
# An instruction and what follows it are padded with NOPs, so that objdump finds the next slot.
SLOT = 32

VECTOR = re.compile(r"v?(?:(fn?m(?:add|sub|addsub|subadd)\d*)"
                    r"|h?add|h?sub|addsub|mul|div|sqrt)([sp])([sd]) ")
X87 = re.compile(r"f(i?(add|subr?|mul|divr?)[psl]?|sqrt)\b")

ptrace = ctypes.CDLL(None).ptrace
ptrace.argtypes = [ctypes.c_long] * 4
ptrace.restype = ctypes.c_long


def cannot_count(reason):
    print(reason, flush=True)
    os._exit(77)


def flops_of(instruction):
    match = VECTOR.match(instruction)
    if not match:
        return 1 if X87.match(instruction) else 0
    if "{%k" in instruction:
        cannot_count("the single-stepper does not read mask registers")
    fused, shape, precision = match.groups()
    bits = 512 if "%zmm" in instruction else 256 if "%ymm" in instruction else 128
    lanes = 1 if shape == "s" else bits // (64 if precision == "d" else 32)
    return lanes * (2 if fused else 1)


def resume(pid, request):
    """Returns the signal that stops the process next."""
    ptrace(request, pid, 0, 0)
    status = os.waitpid(pid, 0)[1]
    assert os.WIFSTOPPED(status), "the command ended too early"
    return os.WSTOPSIG(status)


def start(command):
    pid = os.fork()
    if pid == 0:
        if ptrace(TRACEME, 0, 0, 0) != 0:
            os._exit(1)
        os.execv(command[0], command)
    if not os.WIFSTOPPED(os.waitpid(pid, 0)[1]):
        cannot_count("ptrace is not allowed")
    assert resume(pid, CONT) == signal.SIGWINCH
    return pid


def runtime_ranges(pid):
    with open(f"/proc/{pid}/maps") as maps:
        return [range(*(int(end, 16) for end in line.split()[0].split("-")))
                for line in maps if re.search(r"/libg?omp[^/]*$", line)]


def disassemble(pid, addresses):
    with open(f"/proc/{pid}/mem", "rb") as memory, tempfile.NamedTemporaryFile() as slots:
        for address in addresses:
            code = os.pread(memory.fileno(), LONGEST_INSTRUCTION, address)
            slots.write(code.ljust(SLOT, b"\x90"))
        slots.flush()
        listing = subprocess.check_output(["objdump", "-Dz", "-b", "binary", "-m", "i386:x86-64",
                                           "--no-show-raw-insn", slots.name], text=True)
    by_offset = dict(re.findall(r"^ *([0-9a-f]+):\t(.*)$", listing, re.MULTILINE))
    return [by_offset[f"{slot * SLOT:x}"] for slot in range(len(addresses))]


def main():
    # Tracer and tracee take turns, which is far quicker on one core.
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    pid = start(sys.argv[1:])
    executions = collections.Counter()
    while resume(pid, SINGLESTEP) == signal.SIGTRAP:
        executions[ptrace(PEEKUSER, pid, RIP_OFFSET, 0)] += 1
    runtime = runtime_ranges(pid)
    addresses = [address for address in executions if not any(address in r for r in runtime)]
    instructions = disassemble(pid, addresses)
    ptrace(CONT, pid, 0, 0)
    assert os.waitpid(pid, 0)[1] == 0
    print(sum(executions[address] * flops_of(instruction)
              for address, instruction in zip(addresses, instructions)))


main()
