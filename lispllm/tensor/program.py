"""A graph as a straight line of kernel calls over numbered registers."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from .graph import INPUT, Array, Feed, Tensor, ancestry

Step = tuple[Any, ...]  # a kernel, its register, the first three that it reads, and all of those
POLL_EVERY = 64


class Program:
    """Computes `outputs` from the values of `inputs`. It keeps no tensor, so no history, alive.

    Nodes that read none of the `varying` feeds form the setup, which a caller may run once for
    many runs of the rest. With `thrifty`, a kernel overwrites an argument that nothing else needs.
    """

    def __init__(
        self,
        outputs: Sequence[Tensor],
        inputs: Sequence[Feed],
        varying: set[Feed] | None = None,
        thrifty: bool = True,
    ) -> None:
        order = [t for t in ancestry(outputs) if t.op is not INPUT]
        early = {t for t in order if varying is not None and varying.isdisjoint(t.feeds)}
        order.sort(key=lambda t: t not in early)
        lasting = {*outputs, *(a for t in order if t not in early for a in t.args if a in early)}

        last_read: dict[Tensor, float] = {arg: i for i, t in enumerate(order) for arg in t.args}
        last_read.update(dict.fromkeys(lasting, len(order)))
        last_seen = dict(last_read)  # the same, counting reads through views
        for t in reversed(order):
            if t.form.op.view:
                last_seen[t.args[0]] = max(last_seen[t.args[0]], last_seen[t] + 0.5)

        given = {feed: i for i, feed in enumerate(inputs)}
        registers: dict[Tensor, int] = {}
        free: list[int] = []
        self.spare = 0

        def register(t: Tensor) -> int:
            return registers[t] if t.args else given[t.feeds[0]]

        steps: list[Step] = []
        for i, t in enumerate(order):
            reads = [register(arg) for arg in t.args]
            dying = [arg for arg in dict.fromkeys(t.args) if arg.args and last_read[arg] == i]
            if thrifty and t.form.op.in_place and t.form.shape:
                unseen = [a for a in dying if last_seen[a] == i and not a.form.op.view]
                reads += [registers[a] for a in unseen if _same_layout(a, t)][:1]
            free += [registers[arg] for arg in dying]
            if not free:
                free.append(len(inputs) + self.spare)
                self.spare += 1
            registers[t] = free.pop()
            steps.append((t.form.op.kernel(t), registers[t], *[*reads, None, None][:3], reads))
        self.setup, self.steps = steps[: len(early)], steps[len(early) :]
        self.results = [register(t) for t in outputs]

    def prepare(self, values: list[Any], poll: Callable[[], None]) -> list[Any]:
        """Registers that hold the inputs and the setup's results."""
        registers = values + [None] * self.spare
        _execute(self.setup, registers, poll)
        return registers

    def run(self, registers: list[Any], poll: Callable[[], None]) -> Sequence[Array]:
        _execute(self.steps, registers, poll)
        return [registers[i] for i in self.results]


def _execute(steps: list[Step], r: list[Any], poll: Callable[[], None]) -> None:
    """The common calls are spelled out, since `kernel(*args)` costs as much as a small kernel."""
    for start in range(0, len(steps), POLL_EVERY):
        poll()
        for kernel, target, a, b, c, reads in steps[start : start + POLL_EVERY]:
            if b is None:
                r[target] = kernel(r[a])
            elif c is None:
                r[target] = kernel(r[a], r[b])
            elif len(reads) == 3:
                r[target] = kernel(r[a], r[b], r[c])
            else:
                r[target] = kernel(*map(r.__getitem__, reads))


def _same_layout(a: Tensor, b: Tensor) -> bool:
    return a.dims == b.dims and a.lead == b.lead
