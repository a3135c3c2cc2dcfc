"""A kernel's IR to object code that needs nothing but libc and libm."""

from typing import Any

import llvmlite.binding as llvm

from rtspeech.engine import lowering
from rtspeech.engine.kernels import Kernel
from rtspeech.engine.targets import Target
from rtspeech.errors import KernelError

_LIBM = "acos asin atan atan2 ceil cos cosh erf exp exp2 exp10 expm1 floor fma fmax fmin fmod hypot ldexp log log10"
_LIBM += " log1p log2 nearbyint pow rint round sin sincos sinh sqrt tan tanh trunc"
EXPORTABLE_SYMBOLS = frozenset(
    ["memcpy", "memmove", "memset", *(name + suffix for name in _LIBM.split() for suffix in ("", "f"))]
)


def compile_object(kernel: Kernel[..., Any], symbol: str, target: Target, *, packed: bool = False) -> bytes:
    """Object code whose one global symbol is `symbol`."""
    machine = target.machine()
    module = lowering.lower_entry(kernel, symbol, target, packed=packed)
    module.triple, module.data_layout = target.triple, str(machine.target_data)
    for value in (*module.functions, *module.global_variables):
        if not value.is_declaration and value.name != symbol and not value.name.startswith("llvm."):
            value.linkage = "internal"
    tuning = llvm.create_pipeline_tuning_options(speed_level=3)
    tuning.loop_vectorization = tuning.slp_vectorization = True
    passes = llvm.create_pass_builder(machine, tuning)
    passes.getModulePassManager().run(module, passes)
    module.verify()
    needed = {value.name for value in (*module.functions, *module.global_variables) if value.is_declaration}
    foreign = sorted(name for name in needed - EXPORTABLE_SYMBOLS if not name.startswith("llvm."))
    if foreign:
        raise KernelError(f"{kernel.function.__qualname__} needs more than libc and libm: {', '.join(foreign)}")
    return machine.emit_object(module)
