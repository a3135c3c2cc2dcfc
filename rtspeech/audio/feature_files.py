"""Frames of features as NumPy or HTK files, in constant memory."""

import shutil
import struct
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from enum import IntEnum
from typing import IO, BinaryIO

import numpy as np

from rtspeech.engine.structs import F32x2

_HTK_TIME_UNITS_A_SECOND = 10_000_000


class HtkKind(IntEnum):
    """HTK's codes for what a file holds."""

    MFCC_0 = 6 | 0o20000
    FBANK = 7
    USER = 9


def write_npy(file: BinaryIO, blocks: Iterable[F32x2]) -> None:
    """Float32 of shape (frames, width), or (frames,) where a frame is one number."""
    with _spooled(blocks, "<f4") as (n_frames, width, body):
        shape = (n_frames,) if width == 1 else (n_frames, width)
        np.lib.format.write_array_header_1_0(file, {"descr": "<f4", "fortran_order": False, "shape": shape})
        shutil.copyfileobj(body, file)


def write_htk(file: BinaryIO, blocks: Iterable[F32x2], frame_seconds: float, kind: HtkKind) -> None:
    """Big-endian and uncompressed. Cepstra are given with c0 first, and HTK wants it last."""
    if kind is HtkKind.MFCC_0:
        blocks = (np.roll(block, -1, axis=1) for block in blocks)
    with _spooled(blocks, ">f4") as (n_frames, width, body):
        file.write(struct.pack(">iihh", n_frames, round(frame_seconds * _HTK_TIME_UNITS_A_SECOND), 4 * width, kind))
        shutil.copyfileobj(body, file)


@contextmanager
def _spooled(blocks: Iterable[F32x2], dtype: str) -> Iterator[tuple[int, int, IO[bytes]]]:
    """Both headers hold the number of frames, and a pipe cannot go back to fill it in."""
    n_frames, width, is_spooled = 0, 0, False
    try:
        with tempfile.TemporaryFile() as body:
            for block in blocks:
                body.write(block.astype(dtype).tobytes())
                n_frames, width = n_frames + len(block), block.shape[1]
            body.seek(0)
            is_spooled = True
            yield n_frames, width, body
    except OSError as error:
        if not is_spooled and error.filename is None:
            error.filename = tempfile.gettempdir()  # which may be on another disk than the output
        raise
