"""Laying structs out in memory, and looking at them there."""

import struct as binary
from typing import Any, cast

import numpy as np

from rtspeech.engine.structs import U8, Field, Kind, Struct, check_array, layout

ALIGNMENT = 64  # a cache line, and the widest vector
WORD = 8
_FORMATS = {"float32": "f", "float64": "d", "bool": "?"}


def aligned(n_bytes: int) -> int:
    return -(-n_bytes // ALIGNMENT) * ALIGNMENT


def aligned_zeros(n_bytes: int) -> U8:
    raw = np.zeros(n_bytes + ALIGNMENT, np.uint8)
    return raw[-raw.ctypes.data % ALIGNMENT :][:n_bytes]


def _format(field: Field) -> str:
    return _FORMATS.get(field.dtype) or np.dtype(field.dtype).char


class Block:
    """One block of memory that holds the table of `root` at its start, and every table under it.

    With `copy`, the arrays are in the block too, which makes it plain relocatable memory: a stream's state, or an
    exported model. Without, the tables point at the arrays where they are, so that streams share a model's pages.
    A struct or array that is reached twice is laid out once.
    """

    def __init__(self, root: Any, *, copy: bool, fields: tuple[Field, ...] | None = None) -> None:
        self._copy = copy
        self._size = 0
        self._offsets: dict[int, int] = {}
        self._tables: list[tuple[Any, tuple[Field, ...]]] = []
        self._lists: list[tuple[Struct, ...]] = []
        self._arrays: list[np.ndarray] = []
        self._place(root, layout(type(root)) if fields is None else fields)
        self.memory = aligned_zeros(self._size)
        self.address: int = self.memory.ctypes.data
        self._write()

    def offset_of(self, item: object) -> int:
        return self._offsets[id(item)]

    def view[S: Struct](self, struct: S) -> S:
        """A stand-in for `struct` whose fields read and write this block. For blocks made with `copy`."""
        return cast(S, _View(self, struct))

    def read_scalar(self, owner: object, field: Field) -> Any:
        return binary.unpack_from(_format(field), self.memory.data, self.offset_of(owner) + WORD * field.word)[0]

    def write_scalar(self, owner: object, field: Field, value: Any) -> None:
        binary.pack_into(_format(field), self.memory.data, self.offset_of(owner) + WORD * field.word, value)

    def array(self, original: np.ndarray) -> np.ndarray:
        return np.ndarray(original.shape, original.dtype, self.memory, self.offset_of(original))

    def copy_scalars_back(self) -> None:
        """Give the Python structs the scalars that a kernel has changed."""
        for owner, fields in self._tables:
            for field in fields:
                if field.kind is Kind.SCALAR:
                    setattr(owner, field.name, self.read_scalar(owner, field))

    def _reserve(self, item: object, n_bytes: int) -> None:
        self._offsets[id(item)] = self._size
        self._size += aligned(max(n_bytes, 1))

    def _place(self, owner: Any, fields: tuple[Field, ...]) -> None:
        if id(owner) in self._offsets:
            return
        self._reserve(owner, WORD * sum(field.n_words for field in fields))
        self._tables.append((owner, fields))
        for field in fields:
            value = getattr(owner, field.name, None)
            if field.kind is Kind.ARRAY:
                self._place_array(field, value)
            elif field.kind is Kind.STRUCT:
                self._place_struct(field, value)
            elif field.kind is Kind.STRUCTS:
                members = getattr(owner, field.name)
                if id(members) not in self._offsets:
                    self._reserve(members, WORD * len(members))
                    self._lists.append(members)
                for member in members:
                    self._place_struct(field, member)

    def _place_struct(self, field: Field, value: Any) -> None:
        if not isinstance(value, field.struct):
            raise TypeError(f"{field.name} must be a {field.struct.__name__}, not {type(value).__name__}")
        self._place(value, layout(type(value)))

    def _place_array(self, field: Field, value: Any) -> None:
        check_array(field, value)
        if id(value) not in self._offsets:
            self._arrays.append(value)
            if self._copy:
                self._reserve(value, value.nbytes)

    def _write(self) -> None:
        for array in self._arrays:
            if not self._copy:
                self._offsets[id(array)] = array.ctypes.data - self.address
            elif array.view(np.uint8).any():  # pages of zeros stay untouched, and so cost no memory
                self.array(array)[...] = array
        words = self.memory.view(np.int64)
        for members in self._lists:
            start = self.offset_of(members)
            words[start // WORD :][: len(members)] = [self.offset_of(member) - start for member in members]
        for owner, fields in self._tables:
            start = self.offset_of(owner)
            for field in fields:
                if field.kind is Kind.SCALAR:
                    self.write_scalar(owner, field, getattr(owner, field.name))
                elif field.kind is not Kind.PYTHON:
                    value = getattr(owner, field.name)
                    sizes = (len(value),) if field.kind is Kind.STRUCTS else getattr(value, "shape", ())
                    first = start // WORD + field.word
                    words[first : first + field.n_words] = (self.offset_of(value) - start, *sizes)[: field.n_words]


class _View:
    def __init__(self, block: Block, struct: Struct) -> None:
        self.__dict__.update(_block=block, _struct=struct, _fields={f.name: f for f in layout(type(struct))})

    def __getattr__(self, name: str) -> Any:
        value, field = getattr(self._struct, name), self._fields.get(name)
        if field is None or field.kind is Kind.PYTHON:
            return value
        if field.kind is Kind.SCALAR:
            return self._block.read_scalar(self._struct, field)
        if field.kind is Kind.ARRAY:
            live = self._block.array(value)
        else:
            live = self._block.view(value) if field.kind is Kind.STRUCT else tuple(map(self._block.view, value))
        self.__dict__[name] = live
        return live

    def __setattr__(self, name: str, value: Any) -> None:
        field = self._fields[name]
        if field.kind is Kind.SCALAR:
            self._block.write_scalar(self._struct, field, value)
        else:
            getattr(self, name)[...] = value
