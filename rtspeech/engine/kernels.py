"""`@kernel`: a function that runs as machine code, whether a pipeline, another kernel or Python calls it.

Defining or calling a kernel does not import numba; only compiling one that is not in the cache does.
"""

import ctypes
import functools
import types
from collections.abc import Callable
from typing import Any, cast

import numpy as np

from rtspeech.engine.structs import Field, Kind, layout
from rtspeech.engine.tables import Block
from rtspeech.errors import KernelError

FAULT = -1  # the status of a kernel that raised, which only bounds checks make it do

f32 = cast(Callable[[Any], float], np.float32)  # a bare literal is 64-bit, and would halve a loop's speed


class Native:
    """What numba can call from a kernel."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function
        functools.update_wrapper(cast(Any, self), function)

    @functools.cached_property
    def _numba_type_(self) -> Any:
        from rtspeech.engine import lowering

        return lowering.function_type(self)


class Kernel[**P, R](Native):
    """A function in numba's allocation-free subset. Its annotations fix the types of its scalars."""

    def __init__(self, function: Callable[P, R], *, exact: bool = False) -> None:
        super().__init__(function)
        self.exact = exact

    @property
    def parameters(self) -> tuple[Field, ...]:
        return tuple(field for field in layout(self.function) if field.name != "return")

    @functools.cached_property
    def address(self) -> int:
        """The kernel as a C function: a struct is a pointer, `int` is int64, and the result is an int32 status."""
        from rtspeech.engine import cache

        return cache.load(self, packed=False)

    @functools.cached_property
    def c_function(self) -> Callable[..., int]:
        """`address` for Python to call with integers and addresses, at the least overhead and without the GIL."""
        return ctypes.CFUNCTYPE(ctypes.c_int32, *[ctypes.c_int64] * len(self.parameters))(self.address)

    @functools.cached_property
    def _packed(self) -> Callable[[int], int]:
        from rtspeech.engine import cache

        return ctypes.CFUNCTYPE(ctypes.c_int32, ctypes.c_void_p)(cache.load(self, packed=True))

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        """Run natively on the caller's own arrays and structs. The result must be a scalar or None."""
        named = {field.name: value for field, value in zip(self.parameters, args, strict=True)}
        call = types.SimpleNamespace(**named, **kwargs, **{"return": 0})
        fields = layout(self.function)
        block = Block(call, copy=False, fields=fields)
        if self._packed(block.address) == FAULT:
            raise KernelError(f"{self.function.__qualname__} went out of bounds")
        block.copy_scalars_back()
        return cast(R, getattr(call, "return") if fields[-1].kind is Kind.SCALAR else None)


class Intrinsic(Native):
    """An operation written in LLVM IR, for kernels alone.

    `function(context, builder, argument_types, arguments)` emits it, and `result` names its type: a dtype,
    a dtype and "[]" for a vector of them, or "none".
    """

    def __init__(self, function: Callable[..., Any], result: str) -> None:
        super().__init__(function)
        self.result = result

    def __call__(self, *args: Any) -> Any:
        raise KernelError(f"{self.function.__name__} can be called from a kernel only")


def kernel[**P, R](function: Callable[P, R]) -> Kernel[P, R]:
    """A kernel whose floating-point sums the compiler may reorder, so that they vectorise."""
    return Kernel(function)


def exact_kernel[**P, R](function: Callable[P, R]) -> Kernel[P, R]:
    """A kernel whose floating-point operations stay in the order written."""
    return Kernel(function, exact=True)


def intrinsic(result: str) -> Callable[[Callable[..., Any]], Intrinsic]:
    return lambda function: Intrinsic(function, result)
