"""What makes many runs of the model cheaper than their sum."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from lispllm.scheme import Procedure, builtin, to_lisp_list
from lispllm.scheme.runtime import run
from lispllm.tensor import Tensor

if TYPE_CHECKING:
    from .image import Image


class Sweeps:
    def __init__(self, image: Image) -> None:
        self.image, self.lisp = image, image.lisp

    @builtin()
    def call_sharing(self, baseline: Procedure, then: Procedure) -> Any:
        """Call the baseline thunk, and then `then` with its value.

        Runs within `then` start from the baseline's residual stream, at the first layer that
        differs. The baseline must compute what is to be shared, as `item` and `detach` do.
        """
        engine = self.image.engine
        with engine.sharing():
            engine.recording = True
            value = self.lisp.call(baseline)
            engine.recording = False
            return self.lisp.call(then, value)

    @builtin()
    def call_lazily(self, thunk: Procedure) -> Any:
        """The thunk's value, but if its last act is (item t), then t, not yet computed."""
        return run((None, thunk, ()), skipped=self.lisp.originals["item"])

    @builtin()
    def item_each(self, values: list[Tensor | float]) -> Any:
        """The item of each. Tensors that differ only in an early part are computed as one batch."""
        self.image.engine.force_alike([value for value in values if isinstance(value, Tensor)])
        return to_lisp_list([self.image.tensors.item(value) for value in values])
