import contextlib

import numpy as np
import pytest

from rtspeech.engine import Struct, store
from rtspeech.engine.structs import I16, F32x2
from rtspeech.errors import ModelError, require


class Part(Struct):
    indices: I16

    def check(self):
        require((self.indices < 3).all(), "an index is out of range")


class Whole(Struct):
    names: tuple[str, ...]
    rate: float
    table: F32x2
    parts: tuple[Part, ...]


@pytest.fixture
def path(tmp_path):
    parts = (Part(np.array([2, 1], np.int16)), Part(np.zeros(0, np.int16)), Part(np.ones(3, np.int16)))
    store.save(tmp_path / "m.rtm", Whole(("a", "é"), 0.5, np.eye(3, dtype=np.float32), parts), checksum=False)
    return tmp_path / "m.rtm"


def test_a_struct_comes_back_whole_and_read_only(path):
    whole = store.load(path, Whole)
    assert (whole.names, whole.rate) == (("a", "é"), 0.5)
    assert [part.indices.tolist() for part in whole.parts] == [[2, 1], [], [1, 1, 1]]
    np.testing.assert_array_equal(whole.table, np.eye(3))
    assert not whole.table.flags.writeable


def test_a_file_cut_anywhere_is_refused(path):
    content = path.read_bytes()
    for n in range(len(content)):
        path.write_bytes(content[:n])
        with pytest.raises(ModelError, match=r"cut off|not an rtspeech model"):
            store.load(path, Whole)


def test_a_damaged_file_raises_nothing_but_a_model_error(path):
    content, rng, n_loaded = path.read_bytes(), np.random.default_rng(0), 0
    for _ in range(500):
        damaged = bytearray(content)
        damaged[rng.integers(len(content))] = rng.choice(list(b'0123456789-.e"[]{},\xff'))
        path.write_bytes(damaged)
        with contextlib.suppress(ModelError):
            n_loaded += bool(store.load(path, Whole))
    assert 0 < n_loaded < 500


def test_with_a_checksum_any_damage_is_refused(path):
    store.save(path, store.load(path, Whole))
    content = path.read_bytes()
    assert store.load(path, Whole).names == ("a", "é")
    flag = range(content.index(b"checksum"), content.index(b"checksum") + len("checksum"))
    for place in set(range(len(content))) - set(flag):
        path.write_bytes(content[:place] + bytes([content[place] ^ 1]) + content[place + 1 :])
        with pytest.raises(ModelError):
            store.load(path, Whole)


@pytest.mark.parametrize(("old", "new"), [(b'"a"', b"123"), (b"0.5", b"NaN"), (b"0.5", b'"1"'), (b"0.5", b"[1]")])
def test_a_value_of_the_wrong_type_is_refused(path, old, new):
    path.write_bytes(path.read_bytes().replace(old, new))
    with pytest.raises(ModelError):
        store.load(path, Whole)


def test_kind_version_and_indices_are_checked(path):
    with pytest.raises(ModelError, match="holds a Whole, not a Part"):
        store.load(path, Part)
    with pytest.raises(ModelError, match="format version 1; this release reads 2"):
        store.load(path, Whole, version=2)
    path.write_bytes(path.read_bytes()[:-2] + b"\x07\x00")
    with pytest.raises(ModelError, match=r"m\.rtm: an index is out of range"):
        store.load(path, Whole)
