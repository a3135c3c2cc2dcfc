import os
import subprocess
import sys

import numpy as np
import pytest

from rtspeech.engine import Struct, cache, kernel, runner
from rtspeech.engine.structs import F32
from rtspeech.engine.targets import Target, host
from rtspeech.errors import KernelError

HELPER = """
from rtspeech.engine import kernel
GAIN = {gain}
@kernel
def scale(x: int) -> int:
    return x {operator} GAIN
"""
MAIN = """
import sys
import helper
from rtspeech.engine import kernel
@kernel
def answer(x: int) -> int:
    return helper.scale(x)
print(answer(10), "numba" in sys.modules)
"""


def test_the_cache_is_never_stale_and_loads_without_numba(tmp_path):
    def run(gain=2, operator="*"):
        (tmp_path / "helper.py").write_text(HELPER.format(gain=gain, operator=operator))
        environment = {**os.environ, "RTSPEECH_CACHE": str(tmp_path / "cache")}
        done = subprocess.run(
            [sys.executable, "-B", "-c", MAIN],
            cwd=tmp_path,
            env=environment,
            capture_output=True,
            text=True,
            check=True,
        )
        return done.stdout.strip(), done.stderr

    assert run() == ("20 True", "")
    assert run() == ("20 False", "")
    assert run(gain=3) == ("30 True", "")
    assert run(operator="+") == ("12 True", "")


class Tally(Struct):
    values: F32
    count: int = 0


@kernel
def add_to(tally: Tally, value: float) -> float:
    tally.values[tally.count] = value
    tally.count += 1
    return tally.values.sum()


def test_python_calls_a_kernel_on_its_own_structs():
    """Also the check that numba's private compiler API is where `engine.lowering` expects it."""
    tally = Tally(np.zeros(2, np.float32))
    assert (add_to(tally, 1.5), add_to(tally, 2), tally.count) == (1.5, 3.5, 2)
    with pytest.raises(TypeError, match="contiguous 1-D float32"):
        add_to(Tally(np.zeros(2)), 1)


def test_an_allocating_kernel_is_refused():
    @kernel
    def allocating(n: int) -> float:
        return np.zeros(n)[0]

    with pytest.raises(KernelError, match="allocating"):
        allocating(3)


def test_a_kernel_that_needs_numba_at_run_time_is_refused():
    @kernel
    def chance() -> float:
        return np.random.random()

    with pytest.raises(KernelError, match="needs more than libc and libm: numba_"):
        chance()


def test_bounds_checks_report_a_fault(monkeypatch):
    monkeypatch.setattr(cache, "host", lambda: host()._replace(boundscheck=True))
    with pytest.raises(KernelError, match="out of bounds"):
        kernel(add_to.function)(Tally(np.zeros(2, np.float32), count=2), 1)


def test_the_loop_compiles_for_arm():
    code = cache.compiled(runner.run, Target("aarch64-unknown-linux-gnu", "cortex-a72"))[1]
    assert code[:4] == b"\x7fELF"
    assert int.from_bytes(code[18:20], "little") == 183  # EM_AARCH64
