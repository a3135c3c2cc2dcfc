"""Structs: dataclasses that Python builds and kernels use in place.

In memory a struct is a *table* of 64-bit words, with its fields in order:

    int, bool, Double    one word
    float                one word, whose first four bytes hold a float32
    array                the byte offset of its data from the table, then one word a dimension
    Struct               the byte offset of its table
    tuple of Structs     the byte offset of a list of offsets (each from that list), then its length

Offsets are relative, so a block that holds tables and their arrays can be copied or mapped anywhere.
A field of any other type, such as `str`, takes no word and is visible to Python alone.
"""

import dataclasses
import enum
import functools
import typing
from collections.abc import Callable
from typing import Annotated, Any, NamedTuple, dataclass_transform

import numpy as np
from numpy.typing import NDArray

Double = Annotated[float, "float64"]

# C-contiguous arrays: the element type, then x and the number of dimensions where there are several.
F16 = Annotated[NDArray[np.float16], "float16", 1]  # for storage: kernels cannot read these two
F16x3 = Annotated[NDArray[np.float16], "float16", 3]
F32 = Annotated[NDArray[np.float32], "float32", 1]
F32x2 = Annotated[NDArray[np.float32], "float32", 2]
F32x3 = Annotated[NDArray[np.float32], "float32", 3]
F32x4 = Annotated[NDArray[np.float32], "float32", 4]
F64 = Annotated[NDArray[np.float64], "float64", 1]
F64x2 = Annotated[NDArray[np.float64], "float64", 2]
F64x3 = Annotated[NDArray[np.float64], "float64", 3]
I8 = Annotated[NDArray[np.int8], "int8", 1]
I8x2 = Annotated[NDArray[np.int8], "int8", 2]
I16 = Annotated[NDArray[np.int16], "int16", 1]
I16x2 = Annotated[NDArray[np.int16], "int16", 2]
I16x3 = Annotated[NDArray[np.int16], "int16", 3]
I16x4 = Annotated[NDArray[np.int16], "int16", 4]
I32 = Annotated[NDArray[np.int32], "int32", 1]
I32x2 = Annotated[NDArray[np.int32], "int32", 2]
I32x3 = Annotated[NDArray[np.int32], "int32", 3]
I64 = Annotated[NDArray[np.int64], "int64", 1]
I64x2 = Annotated[NDArray[np.int64], "int64", 2]
U8 = Annotated[NDArray[np.uint8], "uint8", 1]
U8x2 = Annotated[NDArray[np.uint8], "uint8", 2]
U16 = Annotated[NDArray[np.uint16], "uint16", 1]
U16x2 = Annotated[NDArray[np.uint16], "uint16", 2]
U32 = Annotated[NDArray[np.uint32], "uint32", 1]
U32x2 = Annotated[NDArray[np.uint32], "uint32", 2]
U64 = Annotated[NDArray[np.uint64], "uint64", 1]


@dataclass_transform(eq_default=False)
class Struct:
    """Base of models, states and buses. Used as it is, it is a struct with no field."""

    def __init_subclass__(cls) -> None:
        dataclasses.dataclass(eq=False, repr=False)(cls)

    def check(self) -> None:
        """Raise `ModelError` if a shape or an index would lead a kernel out of bounds. Loading calls this."""


class Kind(enum.Enum):
    SCALAR = enum.auto()
    ARRAY = enum.auto()
    STRUCT = enum.auto()
    STRUCTS = enum.auto()
    PYTHON = enum.auto()


class Field(NamedTuple):
    name: str
    kind: Kind
    word: int = 0
    dtype: str = ""
    ndim: int = 0
    struct: type[Struct] = Struct

    @property
    def n_words(self) -> int:
        return {Kind.PYTHON: 0, Kind.STRUCTS: 2}.get(self.kind, 1 + self.ndim)


def _cache[Function: Callable[..., Any]](function: Function) -> Function:
    """`functools.cache`, whose own signature makes a type checker refuse a dataclass as the key."""
    return typing.cast(Function, functools.cache(function))


_SCALARS = {int: "int64", float: "float32", bool: "bool"}


def describe(name: str, annotation: Any, word: int = 0) -> Field:
    """The field that a type annotation stands for."""
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if origin is Annotated:
        return Field(name, Kind.ARRAY if len(arguments) == 3 else Kind.SCALAR, word, *arguments[1:])
    if origin is tuple and _is_struct(arguments[0]):
        return Field(name, Kind.STRUCTS, word, struct=arguments[0])
    if _is_struct(annotation):
        return Field(name, Kind.STRUCT, word, struct=annotation)
    if annotation in _SCALARS:
        return Field(name, Kind.SCALAR, word, _SCALARS[annotation])
    if isinstance(annotation, type) and issubclass(annotation, np.number):
        return Field(name, Kind.SCALAR, word, np.dtype(annotation).name)
    return Field(name, Kind.PYTHON, word)


def _is_struct(annotation: Any) -> bool:
    return isinstance(annotation, type) and issubclass(annotation, Struct)


@_cache
def layout(owner: Any) -> tuple[Field, ...]:
    """The fields of a struct class, or the parameters of a function followed by its result, named "return"."""
    fields: list[Field] = []
    word = 0
    for name, annotation in typing.get_type_hints(owner, include_extras=True).items():
        fields.append(describe(name, annotation, word))
        word += fields[-1].n_words
    return tuple(fields)


@_cache
def layout_text(owner: Any) -> str:
    """A text that changes whenever the memory layout of `owner`, or of a struct inside it, does."""
    parts = (f"{f.name}:{f.kind.name}:{f.dtype}:{f.ndim}{layout_text(f.struct)}" for f in layout(owner))
    return f"({','.join(parts)})"


def check_array(field: Field, value: Any) -> None:
    """Kernels trust the annotation, so an array of another type, rank or order must not reach them."""
    if not isinstance(value, np.ndarray):
        raise TypeError(f"{field.name} must be an array, not {type(value).__name__}")
    if value.dtype != field.dtype or value.ndim != field.ndim or not value.flags.c_contiguous:
        order = "" if value.flags.c_contiguous else "strided "
        raise TypeError(
            f"{field.name} must be a contiguous {field.ndim}-D {field.dtype} array, "
            f"not a {order}{value.ndim}-D {value.dtype} one"
        )
