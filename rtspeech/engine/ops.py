"""What kernels need and Python's syntax cannot say: atomics, prefetches, bit casts, addresses and indirect calls."""

from typing import Any

from rtspeech.engine.kernels import intrinsic


def _data(context: Any, builder: Any, array_type: Any, array: Any) -> Any:
    return context.make_array(array_type)(context, builder, array).data


def _array_at(context: Any, builder: Any, dtype: str, address: Any, size: Any) -> Any:
    from rtspeech.engine import lowering

    return lowering.make_array(context, builder, dtype, builder.inttoptr(address, lowering.POINTER), [size])


@intrinsic("int64")
def load_acquire(context: Any, builder: Any, types: Any, args: Any) -> Any:
    """`load_acquire(counters, i)`: counters[i], before any later read of this thread."""
    return builder.load_atomic(builder.gep(_data(context, builder, types[0], args[0]), [args[1]]), "acquire", 8)


@intrinsic("none")
def store_release(context: Any, builder: Any, types: Any, args: Any) -> Any:
    """`store_release(counters, i, value)`: counters[i] = value, after every earlier write of this thread."""
    builder.store_atomic(args[2], builder.gep(_data(context, builder, types[0], args[0]), [args[1]]), "release", 8)


@intrinsic("none")
def prefetch(context: Any, builder: Any, types: Any, args: Any) -> None:
    """`prefetch(array, i)`: start to bring array.flat[i] into the cache. The index may be out of bounds."""
    from llvmlite import ir

    pointer, number = builder.gep(_data(context, builder, types[0], args[0]), [args[1]]), ir.IntType(32)
    address = builder.bitcast(pointer, ir.IntType(8).as_pointer())
    signature = ir.FunctionType(ir.VoidType(), [address.type, number, number, number])
    to_read, into_every_level, as_data = number(0), number(3), number(1)
    function = builder.module.declare_intrinsic("llvm.prefetch.p0", fnty=signature)
    builder.call(function, [address, to_read, into_every_level, as_data])


@intrinsic("int32")
def float_bits(context: Any, builder: Any, types: Any, args: Any) -> Any:
    """`float_bits(x)`: the bits of a float32."""
    from llvmlite import ir

    return builder.bitcast(args[0], ir.IntType(32))


@intrinsic("float32")
def bits_float(context: Any, builder: Any, types: Any, args: Any) -> Any:
    """`bits_float(bits)`: the float32 that the low 32 bits of an integer spell."""
    from llvmlite import ir

    return builder.bitcast(builder.trunc(args[0], ir.IntType(32)), ir.FloatType())


@intrinsic("int64")
def address_of(context: Any, builder: Any, types: Any, args: Any) -> Any:
    """`address_of(x)`: where a struct's table, or an array's first element, lies."""
    from llvmlite import ir

    pointer = _data(context, builder, types[0], args[0]) if hasattr(types[0], "ndim") else args[0]
    return builder.ptrtoint(pointer, ir.IntType(64))


@intrinsic("float32[]")
def floats_at(context: Any, builder: Any, types: Any, args: Any) -> Any:
    """`floats_at(address, n)`: memory as a float32 array."""
    return _array_at(context, builder, "float32", *args)


@intrinsic("int64[]")
def words_at(context: Any, builder: Any, types: Any, args: Any) -> Any:
    """`words_at(address, n)`: memory as an int64 array."""
    return _array_at(context, builder, "int64", *args)


@intrinsic("int32")
def call_address(context: Any, builder: Any, types: Any, args: Any) -> Any:
    """`call_address(function, a, b, ...)`: call a C function that takes 64-bit words and returns an int32."""
    from llvmlite import ir

    signature = ir.FunctionType(ir.IntType(32), [argument.type for argument in args[1:]])
    return builder.call(builder.inttoptr(args[0], signature.as_pointer()), args[1:])
