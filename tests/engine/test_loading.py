import subprocess
import sys

SCATTERED = """
import mmap
import numpy as np
from rtspeech.dsp.hnm import analyse, synthesise
from rtspeech.engine import cache

held, load = [], cache.load

def load_far_from_the_last(*arguments, **options):
    held.extend(mmap.mmap(-1, size, mmap.MAP_PRIVATE, prot=0) for size in [3 << 30] + [4096] * 2000)
    return load(*arguments, **options)

cache.load = load_far_from_the_last
assert len(synthesise(analyse(np.zeros(800, np.float32)))) == 800
assert len(held) > 6000
"""


def test_kernels_load_in_a_process_whose_free_addresses_are_far_apart():
    subprocess.run([sys.executable, "-c", SCATTERED], check=True)
