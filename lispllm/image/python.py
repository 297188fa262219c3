"""Values between Lisp and Python. Arrays are copied, so that neither side can harm the other."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import numpy as np

from lispllm.scheme import (
    NIL,
    Char,
    HashTable,
    LispError,
    MutableString,
    Pair,
    Symbol,
    Values,
    require_trust,
    to_lisp_list,
)
from lispllm.scheme.values import unroll
from lispllm.tensor import Array, Size, Tensor
from lispllm.tensor.leaves import constant, row_count
from lispllm.tensor.ops.layout import opaque

if TYPE_CHECKING:
    from .image import Image


class LispProcedure:
    """A Lisp procedure as a Python callable."""

    def __init__(self, image: Image, procedure: Callable[..., Any]) -> None:
        self.image, self.procedure = image, procedure

    def __call__(self, *args: Any) -> Any:
        image = self.image
        return to_python(image, image.call(self.procedure, *(to_lisp(image, a) for a in args)))

    def __repr__(self) -> str:
        return self.image.lisp.write(self.procedure)


@contextmanager
def _bounded() -> Iterator[None]:
    try:
        yield
    except RecursionError:
        raise LispError("the value is circular, or nested too deeply to convert") from None


def to_python(image: Image, value: Any) -> Any:
    """Lists and vectors become lists, a dotted pair a tuple, and symbols and characters strings."""

    def convert(value: Any, depth: int) -> Any:
        if depth > 200:
            raise RecursionError
        if isinstance(value, Tensor):
            array = image.numbers(value)
            return np.array(array, np.float32) if array.ndim else float(array)
        if type(value) is Pair or value is NIL:
            items, end = unroll(value)
            if type(end) is Pair:
                raise RecursionError
            image.compute(items)
            converted = [convert(item, depth + 1) for item in items]
            return converted if end is NIL else (*converted, convert(end, depth + 1))
        match value:
            case list():
                return [convert(item, depth + 1) for item in value]
            case Values():
                return tuple([convert(item, depth + 1) for item in value.items])
            case HashTable(entries=entries):
                pairs = [[convert(x, depth + 1) for x in pair] for pair in entries.values()]
                return {_hashable(key): item for key, item in pairs}
            case Symbol() | MutableString():
                return str(value)
            case Char(text=text):
                return text
        if callable(value):
            return getattr(value, "python", None) or LispProcedure(image, value)
        return value

    with _bounded():
        return convert(value, 0)


def _hashable(key: Any) -> Any:
    return tuple(map(_hashable, key)) if isinstance(key, (list, tuple, np.ndarray)) else key


def to_lisp(image: Image, value: Any) -> Any:
    """Lists become lists, a tuple of two a pair, arrays tensors, and functions procedures."""

    def convert(value: Any) -> Any:
        match value:
            case np.ndarray():
                if value.dtype.kind not in "biuf":
                    raise LispError(f"a tensor holds real numbers, not {value.dtype}")
                return constant(np.array(value, np.float32))
            case np.generic():
                return convert(value.item())
            case complex():
                raise LispError("complex numbers are not supported")
            case tuple((car, cdr)):
                return Pair(convert(car), convert(cdr))
            case list() | tuple() | range():
                return to_lisp_list([convert(item) for item in value])
            case dict():
                pairs = to_lisp_list([Pair(convert(k), convert(v)) for k, v in value.items()])
                return image.lisp.call(image.lisp.standard["alist->hash-table"].value, pairs)
            case LispProcedure() if value.image is image:
                return value.procedure
        for plain in (bool, int, float, str):
            if isinstance(value, plain):
                return plain(value)
        return primitive(image, value) if callable(value) else value

    with _bounded():
        return convert(value)


def primitive(image: Image, function: Callable[..., Any]) -> Callable[..., Any]:
    """A Python function as a procedure. It runs at once, on one example at a time."""
    name = getattr(function, "__name__", "a Python function")

    def call(args: list[Any]) -> Any:
        try:
            return function(*args)
        except LispError:
            raise
        except Exception as error:
            raise LispError(f"{name}: {type(error).__name__}: {error}") from error

    def procedure(*args: Any) -> Any:
        if image.lisp.has_strangers:
            require_trust(name)
        tensors = [arg for arg in args if isinstance(arg, Tensor)]
        image.compute(tensors)
        given = [to_python(image, arg) for arg in args]
        batched = [isinstance(arg, Tensor) and bool(arg.lead) for arg in args]
        lead = max([t.lead for t in tensors], key=len, default=())
        if lead:
            lanes = range(lead[0].value)
            pairs = list(zip(given, batched, strict=True))
            result = np.array([call([a[i] if b else a for a, b in pairs]) for i in lanes])
        else:
            result = call(given)
        if not tensors or not isinstance(result, (np.ndarray, np.floating, float)):
            return to_lisp(image, result)
        if not lead and not np.ndim(result) and all(t.rank for t in tensors):
            return float(result)
        array: Array = to_lisp(image, np.asarray(result)).value
        lengths = {d.value for t in tensors for d in t.dims[:1] if isinstance(d, Size)}
        shape = array.shape[len(lead) :]
        dims = next((t.dims for t in tensors if t.shape == shape), shape)
        if dims is shape and shape[:1] and shape[0] in lengths:
            dims = (row_count(shape[0]), *shape[1:])
        wrapped = opaque(constant(array, dims, lead), *tensors)
        wrapped.value = array
        return wrapped

    procedure.__dict__.update(python=function, lisp_name=name)
    return procedure
