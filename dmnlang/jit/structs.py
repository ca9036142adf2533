"""Records of arrays and scalars that Python and kernels share through one pointer.

Numba copies a named tuple at every call, and counts references at every access to a structref. In a search that
makes millions of small calls, either overhead exceeds the work.
"""

from collections.abc import Iterable
from ctypes import addressof, c_int64
from typing import Any, ClassVar

import numpy as np

type ArgumentType = object
"""The type of a value in compiled code: `int`, `float`, `bool`, a struct's class, or an array's (dtype, ndim)."""

WORDS_PER_FIELD = 3
"""A scalar or an address, then up to two dimensions."""
ARRAY_DATA_OFFSET, ARRAY_SHAPE_OFFSET = object.__basicsize__, object.__basicsize__ + 16
"""The byte offsets of `data` and `dimensions` in numpy's PyArrayObject."""


def get_argument_type(value: Any) -> ArgumentType:
    if isinstance(value, np.ndarray):
        if not value.flags.c_contiguous:
            raise ValueError(f"expected a C-contiguous array, got shape={value.shape}, strides={value.strides}")
        return value.dtype, value.ndim
    return type(value.item() if isinstance(value, np.generic) else value)


def get_data_address(array: np.ndarray[Any, Any]) -> int:
    """Return `array.ctypes.data`, several times faster."""
    return c_int64.from_address(id(array) + ARRAY_DATA_OFFSET).value


class Struct:
    """A base class for annotated fields: `int`, `float`, `bool`, another struct, or a C-contiguous array.

    The first instance fixes the type of each field. Python may assign any field, and kernels only the scalars.
    """

    field_types: ClassVar[dict[str, ArgumentType]]
    _offsets: ClassVar[dict[str, int]]

    def __init__(self, **fields: Any) -> None:
        cls = type(self)
        if "field_types" not in vars(cls):
            cls._offsets = {name: WORDS_PER_FIELD * index for index, name in enumerate(cls.__annotations__)}
            cls.field_types = {
                name: annotation if annotation in (int, float, bool) else get_argument_type(fields[name])
                for name, annotation in cls.__annotations__.items()
            }
        memory = (c_int64 * (WORDS_PER_FIELD * len(cls.field_types)))()
        byte_view = memoryview(memory).cast("B")
        vars(self).update(_words=byte_view.cast("q"), _floats=byte_view.cast("d"), _as_parameter_=memory)
        self._assign_fields(cls.field_types, fields)

    def __getattr__(self, name: str) -> Any:
        if name not in self.field_types:
            raise AttributeError(name)
        return (self._floats if self.field_types[name] is float else self._words)[self._offsets[name]]

    def __setattr__(self, name: str, value: Any) -> None:
        self._assign_fields((name,), {name: value})

    def _assign_fields(self, names: Iterable[str], values: dict[str, Any]) -> None:
        offsets, field_types, words, references = self._offsets, self.field_types, self._words, vars(self)
        for name in names:
            offset, field_type, value = offsets[name], field_types[name], values[name]
            if type(value) is np.ndarray and (value.dtype, value.ndim) == field_type and value.flags.c_contiguous:
                references[name], shape = value, value.shape
                words[offset], words[offset + 1], words[offset + 2] = get_data_address(value), shape[0], shape[-1]
            elif field_type is float:
                self._floats[offset] = value
            elif field_type is int or field_type is bool:
                words[offset] = int(value)
            elif type(value) is field_type:
                references[name], words[offset] = value, addressof(value._as_parameter_)
            else:
                raise TypeError(f"expected {field_type} for the field {name}, got {get_argument_type(value)}")
