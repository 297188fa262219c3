"""Turns lazy tensors into numbers: finds or makes a plan, and runs it."""

from __future__ import annotations

import gc
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from .alike import force_alike
from .demand import Demand
from .fusion import Fusion
from .gradient import backward
from .graph import (
    INPUT,
    MAX_FORMS,
    Array,
    Dims,
    Op,
    Tensor,
    TensorError,
    ancestry,
    forget_forms,
    node,
    show,
)
from .leaves import detached
from .plans import Feeds, Plan, Poll, WholePlan, batch_means, lanes_never_meet
from .stepwise import Memory, StepwisePlan, time_of

MAX_PLANS = 32
MAX_SHARED_BYTES = 2**29
# Python looks for cyclic garbage after so many objects, however large. A closure that holds a
# step's weights is such garbage, so look after so many bytes too.
COLLECT_BYTES = 2**23


class Bundle(Op):
    """Several tensors as one, to give them one form and one list of feeds. It is never run."""

    def infer(self, args: Sequence[Tensor], attrs: tuple[Any, ...]) -> tuple[Dims, Dims]:
        return (), ()


bundle = Bundle()


class Engine:
    """With `plain`, each operation runs as written. `poll` is called often, and may raise."""

    def __init__(self, plain: bool = False, poll: Poll = lambda: None) -> None:
        self.plain, self.poll = plain, poll
        self.plans: dict[Any, Plan] = {}  # newest last
        self.memories: list[Memory] = []
        self.shared: dict[Any, Array] | None = None
        self.recording = False
        self.collect_all_at = time.monotonic() + 1
        self.produced = 0  # bytes handed out since the last look for garbage
        self.forms = MAX_FORMS  # how many forms there were after the latest recording
        self.reused = 0  # how many rows the latest run took from an earlier one
        # Once it has freed a block this large, glibc recycles smaller ones instead of mapping each.
        np.empty(30 * 2**20, np.uint8)

    def value(self, t: Tensor, growing: bool = False) -> Array:
        """The numbers of `t`, hidden axes first. They must not be written to."""
        if t.value is None:
            self.force([t], growing)
        return np.asarray(t.value)

    def force(self, tensors: Sequence[Tensor], growing: bool = False) -> None:
        """Compute these together. `growing` says that a longer sequence is likely to follow."""
        for t, value in zip(tensors, self.compute(tensors, growing), strict=True):
            if t.value is None:
                t.value = value
                self.produced += value.nbytes

    def force_alike(self, tensors: Sequence[Tensor]) -> None:
        """Compute variations of one computation, in a batch as far as they are alike."""
        runs = tuple([t for t in tensors if t.value is None])
        for some in [(t,) for t in runs] if self.plain or not runs else [runs]:
            force_alike(some, self.compute)

    def compute(self, tensors: Sequence[Tensor], growing: bool = False) -> list[Array]:
        """Their values, which they are not left holding."""
        roots = [t for t in dict.fromkeys(tensors) if t.value is None]
        if not roots:
            return [t.value for t in tensors]
        whole = roots[0] if len(roots) == 1 else node(bundle, tuple(roots))
        sharing = self.shared is not None and not growing
        if self.plain:
            results = self.run(WholePlan(roots, whole.feeds, False, thrifty=False), whole.feeds)
        elif not sharing and (plan := self.cached(whole)):
            results = self.run(plan, whole.feeds)
        else:
            for means in batch_means(roots):  # each batch by itself, so that it can run in chunks
                self.force(means)
            if self.shared is not None and sharing:
                results = self.run_sharing(roots, whole.feeds, self.shared)
            else:
                results = self.run(self.plan(roots, whole), whole.feeds)
        found = dict(zip(roots, results, strict=True))
        return [found.get(t, t.value) for t in tensors]

    def gradients(self, output: Tensor, targets: Sequence[Tensor]) -> list[Tensor]:
        """The gradient of a scalar with respect to each target, computed now, with both of them."""
        if output.rank or output.lead:
            what = "a batch; try batch-mean" if output.lead else f"{show(output.dims)}; try sum"
            raise TensorError(f"gradient: needs one number to differentiate, not {what}")
        roots = (output, *targets)
        whole = node(bundle, roots, ("gradient",))
        if self.plain:
            outputs = [*_computed(roots, roots), *backward(output, targets)]
            plan: Plan = WholePlan(outputs, whole.feeds, False, thrifty=False)
        else:
            plan = self.cached(whole) or self.plan_gradients(roots, whole)
        results = self.run(plan, whole.feeds)
        self.produced += sum([result.nbytes for result in results])
        for t, result in zip(_computed(roots, roots), results, strict=False):
            if t.value is None:
                t.value = result
        return list(map(detached, targets, results[-len(targets) :]))

    @contextmanager
    def sharing(self) -> Iterator[None]:
        """Within this, what is computed while `recording` is set is not computed again."""
        outer = self.shared, self.recording
        if self.shared is None:
            forget_forms(0, slack=MAX_FORMS // 2)  # now, not halfway through
        self.shared = dict(self.shared or {})
        try:
            yield
        finally:
            self.shared, self.recording = outer

    def run(self, plan: Plan, feeds: Feeds) -> Sequence[Array]:
        if self.produced > COLLECT_BYTES:
            self.collect()
        try:
            results = plan.run(feeds, self.poll)
        except MemoryError:
            raise TensorError("there is not enough memory for this computation") from None
        self.reused = plan.reused if isinstance(plan, StepwisePlan) else 0
        return results

    def collect(self) -> None:
        """Look among the young objects, which is quick, or spend a hundredth of the time on all."""
        self.produced, start = 0, time.monotonic()
        gc.collect(0 if start < self.collect_all_at else 2)
        if start >= self.collect_all_at:
            self.collect_all_at = start + 100 * (time.monotonic() - start)

    def cached(self, whole: Tensor) -> Plan | None:
        plan = self.plans.pop(whole.form, None)
        return self.keep(whole, plan) if plan and plan.fits(whole.feeds) else None

    def keep(self, whole: Tensor, plan: Plan) -> Plan:
        self.plans[whole.form] = plan
        if len(self.plans) > MAX_PLANS:
            del self.plans[next(iter(self.plans))]
        return plan

    def plan(self, roots: Sequence[Tensor], whole: Tensor) -> Plan:
        if rows := time_of(roots):
            fused = Fusion(lambda t: None, ()).rewrite(roots)
            if _all_fed(fused, whole.feeds) and rows in whole.feeds:
                return self.keep(whole, StepwisePlan(fused, whole.feeds, rows, self.memories))
        fused = Fusion(lambda t: t.value, ()).rewrite(roots)
        needed = Demand(fused).rewrite()
        plan = WholePlan([needed[t] for t in fused], whole.feeds, lanes_never_meet(fused))
        return self.keep(whole, plan) if _all_fed(fused, whole.feeds) else plan

    def plan_gradients(self, roots: Sequence[Tensor], whole: Tensor) -> Plan:
        targets = roots[1:]
        below = min(t.form.depth for t in targets)  # a node this shallow reads no target
        fusion = Fusion(lambda t: t.value if t.form.depth <= below else None, targets)
        fused = fusion.rewrite(roots)
        separable = lanes_never_meet(fused) and not any(t.lanes for t in targets)
        outputs = [*_computed(roots, fused), *backward(fused[0], fused[1:])]
        plan = WholePlan(outputs, whole.feeds, separable)
        # A form cannot say which of two equal nodes is the target, unless that is an input.
        reusable = all(t.op is INPUT for t in targets) and _all_fed(fused, whole.feeds)
        return self.keep(whole, plan) if reusable else plan

    def run_sharing(
        self, roots: Sequence[Tensor], feeds: Feeds, shared: dict[Any, Array]
    ) -> Sequence[Array]:
        fusion = Fusion(lambda t: shared.get(t.key) if t.value is None else t.value, ())
        fused = fusion.rewrite(roots)
        needed = Demand(fused).rewrite()
        forks = {}  # the points where work branches, such as the residual stream
        if self.recording:
            room = MAX_SHARED_BYTES - sum(value.nbytes for value in shared.values())
            for t, lowered in fusion.forks.items():
                room -= 4 * int(np.prod(t.shape)) * (t.lanes.value if t.lanes else 1)
                if room > 0 and lowered in needed and lowered.args:
                    forks[t.key] = needed[lowered]
        outputs = [*(needed[t] for t in fused), *forks.values()]
        results = self.run(WholePlan(outputs, feeds, lanes_never_meet(fused)), feeds)
        # Stored values are found by form. Keep those forms, but not the ones of every variation.
        self.forms = forget_forms() if self.recording else self.forms
        forget_forms(self.forms, slack=MAX_FORMS // 8)
        shared.update(zip(forks, results[len(roots) :], strict=True))
        return results[: len(roots)]


def _computed(roots: Sequence[Tensor], rewritten: Sequence[Tensor]) -> list[Tensor]:
    return [t for root, t in zip(roots, rewritten, strict=True) if root.args]


def _all_fed(roots: Sequence[Tensor], feeds: Feeds) -> bool:
    """Whether these feeds are all that the roots read, so that a plan for them can be reused."""
    return all(t.feeds[0] in feeds for t in ancestry(roots) if not t.args)
