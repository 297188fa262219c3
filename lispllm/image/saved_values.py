"""The values that Scheme alone cannot freeze: tensors, pictures, layers and heads."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import fields
from typing import Any

import numpy as np

from lispllm import views
from lispllm.tensor import Array, Tensor
from lispllm.tensor.graph import size
from lispllm.tensor.leaves import constant

from .batches import BatchedToken
from .display import Labelled
from .model import Head, Layer, Model, head_record, layer_record

Store = Callable[[Tensor | Array], str]  # keeps numbers, and gives the name they are kept under
Fetch = Callable[[str], Array]


def to_data(value: Any, model: Model, store: Store) -> Any:
    match value:
        case Labelled():
            return ["labelled", store(value), _picture_data(value.picture, store)]
        case Tensor():
            for name, weight in model.tensors.items():
                if weight is value and isinstance(name, str):
                    return ["weight", name]
            return ["batch" if value.lead else "tensor", store(value)]
        case views.Picture():
            return ["picture", _picture_data(value, store)]
        case Layer():
            return ["layer", value.layer]
        case Head():
            return ["head", value.layer, value.head]
        case BatchedToken():
            return ["tokens", *value.numbers.tolist()]
    return NotImplemented


def from_data(data: Any, model: Model, fetch: Fetch) -> Any:
    match data:
        case ["labelled", str(key), picture]:
            return Labelled(constant(fetch(key)), _picture(picture, fetch))
        case ["weight", str(name)] if name in model:
            return model.weight(name)
        case ["tensor", str(key)]:
            return constant(fetch(key))
        case ["batch", str(key)]:
            return constant(array := fetch(key), lead=(size("lanes", len(array)),))
        case ["picture", picture]:
            return _picture(picture, fetch)
        case ["layer", int(layer)] if layer >= 0:
            return layer_record(int(layer))
        case ["head", int(layer), int(head)] if min(layer, head) >= 0:
            return head_record(int(layer), int(head))
        case ["tokens", *numbers] if numbers and all(type(n) is int for n in numbers):
            return BatchedToken(np.array(numbers, np.intp))
    return NotImplemented


def _picture_data(part: Any, store: Store) -> Any:
    match part:
        case views.Picture():
            parts = {field.name: getattr(part, field.name) for field in fields(part)}
            return ["picture", type(part).__name__, _picture_data(parts, store)]
        case None | int() | float() | str():
            return part
        case np.generic():
            return part.item()
        case np.ndarray():
            return ["array", store(part)]
        case bytes():
            return ["bytes", part.hex()]
        case Mapping():
            return ["table", *(_picture_data(entry, store) for entry in part.items())]
    return ["items", *(_picture_data(item, store) for item in part)]


def _picture(data: Any, fetch: Fetch) -> views.Picture:
    def build(part: Any) -> Any:
        match part:
            case ["picture", str(name), parts] if issubclass(getattr(views, name), views.Picture):
                parts = build(parts)
                if not 0 < parts.get("height", 1) <= 1000:
                    raise ValueError
                return getattr(views, name)(**parts)
            case ["array", str(key)]:
                return fetch(key)
            case ["bytes", str(digits)]:
                return bytes.fromhex(digits)
            case ["table", *entries]:
                return dict(map(build, entries))
            case ["items", *items]:
                return tuple(map(build, items))
        return part

    # An image outlives the classes of its pictures, and is not lost for want of one.
    try:
        picture: views.Picture = build(data)
        picture.plain(80)
    except Exception:
        return views.Group([], title="A saved picture that this release cannot draw")
    return picture
