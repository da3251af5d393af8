"""Downloaded pickles and checkpoints. Only what an allow-list names is ever built, so nothing in them runs."""

import codecs
import io
import math
import pickle
import re
import struct
import warnings
import zipfile
from collections import OrderedDict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy._core import multiarray, numeric
from torch import Tensor

from egopose.errors import EgoposeError, UnreadableFile
from egopose.io.files import MEBIBYTE, require_file

MAX_PICKLE_BYTES = 1024 * MEBIBYTE
MAX_CHECKPOINT_BYTES = 8192 * MEBIBYTE

_NUMPY = {
    "multiarray._reconstruct": multiarray._reconstruct,
    "multiarray.scalar": multiarray.scalar,
    "numeric._frombuffer": numeric._frombuffer,  # type: ignore[attr-defined]
}
_ALLOWED: dict[str, Any] = {
    **{f"numpy.{core}.{name}": value for core in ("core", "_core") for name, value in _NUMPY.items()},
    "numpy.ndarray": np.ndarray,
    "numpy.dtype": np.dtype,
    "_codecs.encode": codecs.encode,  # how protocol 2 spells bytes
    "collections.OrderedDict": OrderedDict,
}


def _latin1(text: str, encoding: str) -> bytes:
    if encoding != "latin1":
        raise pickle.UnpicklingError(f"GLOBAL _codecs.encode.{encoding}")
    return text.encode("latin1")


class _Array(np.ndarray):
    def __setstate__(self, state: Any) -> None:
        *_, shape, dtype, _, values = state
        if dtype.hasobject and len(values) != math.prod(shape):
            raise ValueError
        super().__setstate__(state)


# The real ones would make an array, or an encoding, of any size that a few bytes ask for.
_BOUNDED = _ALLOWED | {
    **dict.fromkeys(
        ("numpy.core.multiarray._reconstruct", "numpy._core.multiarray._reconstruct"), lambda *_: _Array(0)
    ),
    "numpy.ndarray": None,
    "_codecs.encode": _latin1,
}


class Inert:
    """Stands in for an object of another library, and only keeps its stored values."""

    state: Any

    def __setstate__(self, state: Any) -> None:
        self.state = state


# How protocols 0 to 2 spell an object, and a set in it.
_FOR_OBJECTS: dict[str, Any] = {
    **dict.fromkeys(("copy_reg._reconstructor", "copyreg._reconstructor"), lambda *_: Inert()),
    **dict.fromkeys(("__builtin__.object", "builtins.object"), Inert),
    **dict.fromkeys(("__builtin__.set", "builtins.set"), set),
}


class _DataUnpickler(pickle._Unpickler):
    """The one written in Python, since the C one takes memory for any slot or length that a file announces."""

    allowed: dict[str, Any]

    def _load_bytearray(self: Any) -> None:
        self.append(bytearray(self.read(int.from_bytes(self.read(8), "little"))))

    dispatch = pickle._Unpickler.dispatch | {pickle.BYTEARRAY8[0]: _load_bytearray}

    def find_class(self, module: str, name: str) -> Any:
        if f"{module}.{name}" not in self.allowed:
            raise pickle.UnpicklingError(f"GLOBAL {module}.{name}")
        return self.allowed[f"{module}.{name}"]


def read_pickle(path: Path, inert: Sequence[str] = ()) -> Any:
    """Lists, dicts, numbers, text and NumPy arrays. Objects of the classes named in `inert` arrive as `Inert`."""
    content = require_file(path, MAX_PICKLE_BYTES).read_bytes()
    unpickler = _DataUnpickler(io.BytesIO(content), encoding="latin1")
    unpickler.allowed = _BOUNDED | _FOR_OBJECTS | dict.fromkeys(inert, Inert) if inert else _BOUNDED
    try:
        with warnings.catch_warnings(action="ignore"):
            return unpickler.load()
    except Exception as error:  # a damaged pickle can raise anything
        raise _refusal(path, error, "pickle") from None


def read_checkpoint(path: Path) -> Any:
    """A file of torch.save. The authors' settings, an EasyDict, arrive as a plain dict."""
    require_file(path, MAX_CHECKPOINT_BYTES)
    allowed: list[Any] = [
        *((value, name) for name, value in _ALLOWED.items()),
        *{type(np.dtype(code)) for code in "?bhilqBHILQefdUS"},
        (OrderedDict, "easydict.EasyDict"),
    ]
    try:
        with torch.serialization.safe_globals(allowed), warnings.catch_warnings(action="ignore"):
            if not zipfile.is_zipfile(path):
                return _read_old_checkpoint(path)
            return torch.load(path, map_location="cpu", weights_only=True, mmap=True)
    except Exception as error:
        raise _refusal(path, error, "PyTorch checkpoint") from None


def _strided(storage: Tensor, offset: int, size: Sequence[int], stride: Sequence[int], *_: Any) -> Tensor:
    return storage.as_strided(size, stride, storage.storage_offset() + offset)


_FOR_OLD_CHECKPOINTS: dict[str, Any] = {
    **{f"torch.{name}Storage": getattr(torch, name.lower()) for name in ("Half", "Float", "Double", "Int", "Long")},
    "torch.ByteStorage": torch.uint8,
    "torch.BoolStorage": torch.bool,
    **dict.fromkeys(("torch._utils._rebuild_tensor", "torch._utils._rebuild_tensor_v2"), _strided),
    "torch._utils._rebuild_parameter": lambda values, *_: values,
    "easydict.EasyDict": OrderedDict,
}


def _read_old_checkpoint(path: Path) -> Any:
    """As PyTorch wrote them before 1.6, and now reads only by trusting them: five pickles, then each storage."""
    storages: dict[str, Tensor] = {}
    unclaimed = path.stat().st_size

    def storage(reference: Any) -> Tensor:
        nonlocal unclaimed
        _, dtype, key, _, count, view = reference
        if key not in storages:
            if (unclaimed := unclaimed - count * dtype.itemsize) < 0:
                raise EOFError
            storages[key] = torch.empty(count, dtype=dtype)
        return storages[key].narrow(0, *view[1:]) if view else storages[key]

    with path.open("rb") as file:

        def next_pickle() -> Any:
            unpickler = _DataUnpickler(file, encoding="latin1")
            unpickler.allowed = _BOUNDED | _FOR_OLD_CHECKPOINTS
            unpickler.persistent_load = storage  # type: ignore[method-assign,assignment]
            return unpickler.load()

        magic, _version, _system, content, keys = (next_pickle() for _ in range(5))
        if magic != torch.serialization.MAGIC_NUMBER or sorted(keys) != sorted(storages):
            raise ValueError
        for values in map(storages.__getitem__, keys):
            (count,) = struct.unpack("<q", file.read(8))
            if count != len(values) or file.readinto(values.numpy().data) != values.nbytes:
                raise EOFError
    return content


def _refusal(path: Path, error: Exception, kind: str) -> EgoposeError:
    if named := re.search(r"GLOBAL ([\w.]{1,100})", str(error)):
        return EgoposeError(f"{path} names {named[1]}, which is not plain data, so it was refused without running.")
    return UnreadableFile(f"{path} is cut off or not a {kind} of plain data; download it again.")
