"""Structs as `.rtm` files: a JSON header, then aligned little-endian arrays that are mapped, not read.

bytes 0-7    "RTSPEECH"
bytes 8-15   the length of the header
header       {"kind": class name, "version": n, "fields": {...}}; an array is [dtype, shape, offset]
arrays       from the next multiple of 64 bytes, from which their offsets count
last 4 bytes if the header has "checksum": true, the CRC-32 of all before them
"""

import functools
import json
import math
import mmap
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, get_type_hints

import numpy as np

from rtspeech.engine.structs import Field, Kind, Struct, check_array, layout
from rtspeech.engine.tables import aligned
from rtspeech.errors import ModelError, require
from rtspeech.files import atomic_write

MAGIC = b"RTSPEECH"
PREFIX_BYTES = 16
CHECKSUM_BYTES = 4

_annotations: Callable[[Any], dict[str, Any]] = functools.cache(get_type_hints)


def save(path: str | Path, struct: Struct, *, version: int = 1, checksum: bool = True) -> None:
    """Write `struct`, whole or not at all. Its Python-only fields must be what JSON can hold.

    The checksum shows damage that no `check` can, but makes loading read all of the file.
    """
    placed: list[tuple[int, np.ndarray]] = []

    def encode(field: Field, value: Any) -> Any:
        if field.kind is Kind.ARRAY:
            check_array(field, value)
            offset = aligned(placed[-1][0] + placed[-1][1].nbytes) if placed else 0
            placed.append((offset, value))
            return [field.dtype, value.shape, offset]
        if field.kind is Kind.STRUCT:
            return encode_struct(value)
        if field.kind is Kind.STRUCTS:
            return [encode_struct(member) for member in value]
        return np.dtype(field.dtype).type(value).item() if field.kind is Kind.SCALAR else value

    def encode_struct(value: Struct) -> dict[str, Any]:
        value.check()
        return {field.name: encode(field, getattr(value, field.name)) for field in layout(type(value))}

    described = {"kind": type(struct).__name__, "version": version, "fields": encode_struct(struct)}
    header = json.dumps(described | ({"checksum": True} if checksum else {})).encode()
    start = aligned(PREFIX_BYTES + len(header))
    head = MAGIC + len(header).to_bytes(8, "little") + header.ljust(start - PREFIX_BYTES)
    with atomic_write(path) as file:
        written, crc = file.write(head), zlib.crc32(head)
        for offset, array in placed:
            for part in (bytes(start + offset - written), array.tobytes()):
                written, crc = written + file.write(part), zlib.crc32(part, crc)
        if checksum:
            file.write(crc.to_bytes(CHECKSUM_BYTES, "little"))


def load[S: Struct](path: str | Path, kind: type[S], *, version: int = 1) -> S:
    """Map a file that `save` wrote. Its arrays are read-only, and every struct in it has passed its `check`."""
    try:
        with open(path, "rb") as file:
            prefix = file.read(PREFIX_BYTES)
            require(prefix.startswith(MAGIC), "not an rtspeech model")
            mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        end = PREFIX_BYTES + int.from_bytes(prefix[len(MAGIC) :], "little")
        require(end <= len(mapped), "the file is cut off")
        header = json.loads(mapped[PREFIX_BYTES:end])
        require(header["kind"] == kind.__name__, f"it holds a {header['kind']}, not a {kind.__name__}")
        require(header["version"] == version, f"format version {header['version']}; this release reads {version}")
        if header.get("checksum"):
            found = zlib.crc32(memoryview(mapped)[:-CHECKSUM_BYTES])
            require(found == int.from_bytes(mapped[-CHECKSUM_BYTES:], "little"), "the file is damaged or cut off")
        with np.errstate(all="ignore"):  # checks meet wild numbers, and refuse them
            return _decode_struct(kind, header["fields"], memoryview(mapped)[aligned(end) :])
    except ModelError as error:
        raise ModelError(f"{path}: {error}") from None
    except OSError as error:
        raise ModelError(f"{path}: {error.strerror}") from None
    except (ValueError, LookupError, TypeError, ArithmeticError, RecursionError) as error:
        raise ModelError(f"{path}: the file is damaged ({type(error).__name__}: {error})") from None


def _decode_struct[S: Struct](kind: type[S], fields: dict[str, Any], data: memoryview) -> S:
    values = {field.name: _decode(field, fields[field.name], data) for field in layout(kind)}
    for name, annotation in _annotations(kind).items():
        require(_is_text_as_declared(values[name], annotation), f"{name} is not text")
    struct = kind(**values)
    struct.check()
    return struct


def _is_text_as_declared(value: Any, annotation: Any) -> bool:
    if annotation == tuple[str, ...]:
        return type(value) is tuple and set(map(type, value)) <= {str}
    return annotation is not str or type(value) is str


def _decode(field: Field, value: Any, data: memoryview) -> Any:
    if field.kind is Kind.ARRAY:
        dtype, shape, offset = value
        require(dtype == field.dtype and len(shape) == field.ndim, f"{field.name} has the wrong type or rank")
        require(min(offset, *shape) >= 0 and offset == aligned(offset), f"{field.name} has a wrong size or place")
        require(offset + math.prod(shape) * np.dtype(dtype).itemsize <= len(data), "the file is cut off")
        return np.ndarray(shape, dtype, data, offset)
    if field.kind is Kind.STRUCT:
        return _decode_struct(field.struct, value, data)
    if field.kind is Kind.STRUCTS:
        return tuple(_decode_struct(field.struct, member, data) for member in value)
    if field.kind is Kind.SCALAR:
        fits = type(value) in (int, bool) or (field.dtype.startswith("float") and not math.isnan(value))
        require(fits, f"{field.name} is not a number of its kind")
        return np.dtype(field.dtype).type(value).item()
    return tuple(value) if isinstance(value, list) else value
