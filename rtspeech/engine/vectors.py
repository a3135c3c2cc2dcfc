"""For intrinsics: explicit vectors in LLVM IR, which each target splits to its own width."""

from collections.abc import Iterable
from typing import Any


def arrays(context: Any, builder: Any, types: Any, args: Any) -> list[Any]:
    """Arguments that are arrays, each with its `data`, `nitems` and `shape`."""
    return [context.make_array(kind)(context, builder, value) for kind, value in zip(types, args, strict=True)]


def _pointer(builder: Any, array: Any, index: Any, n_lanes: int) -> Any:
    from llvmlite import ir

    vector = ir.VectorType(array.data.type.pointee, n_lanes)
    return builder.bitcast(builder.gep(array.data, [index]), vector.as_pointer())


def load(builder: Any, array: Any, index: Any, n_lanes: int) -> Any:
    """array.flat[index : index + n_lanes]"""
    return builder.load(_pointer(builder, array, index, n_lanes), align=1)


def store(builder: Any, vector: Any, array: Any, index: Any) -> None:
    builder.store(vector, _pointer(builder, array, index, vector.type.count), align=1)


def pick(builder: Any, first: Any, second: Any, lanes: Iterable[int]) -> Any:
    """These lanes of two vectors laid end to end."""
    from llvmlite import ir

    chosen = list(lanes)
    return builder.shuffle_vector(first, second, ir.VectorType(ir.IntType(32), len(chosen))(chosen))
