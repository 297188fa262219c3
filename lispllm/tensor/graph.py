"""Lazy tensors. Building one checks shapes and records the operation; nothing is computed.

A tensor is a *form* applied to *feeds*. The form is the structure of the graph, interned,
so that building a node seen before costs one dictionary lookup. The feeds are what may differ from
one run of that structure to the next: token ids, weights, scalars and lengths. Plans are cached by
form, and two tensors with the same form and feeds hold the same numbers.

An array may have hidden axes in front of the shape that Lisp sees, its *lead*: (lanes,) for a batch
of examples, (heads, lanes or 1) for siblings fused into one call. Axes are therefore counted from
the end, and are negative everywhere in this package.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, lru_cache
from operator import attrgetter
from typing import Any, TypeVar

from numpy.typing import NDArray

Array = NDArray[Any]
Kernel = Callable[..., Any]
Dims = tuple[Any, ...]  # each an int or a Size
Axes = tuple[int | None, ...]
Node = TypeVar("Node")

MAX_ELEMENTS = 2**30  # 4 GB in one tensor
MAX_DEPTH = 100_000  # operations, one upon another
MAX_FEEDS = 512
MAX_FORMS = 120_000


class TensorError(Exception):
    """A mistake in the user's use of tensors, worded for the user."""


class Feed:
    """An input to a plan, known by identity."""

    __slots__ = ("__weakref__", "value")

    def __init__(self, value: Any) -> None:
        self.value = value


class Size(Feed):
    """A length that a plan may be rerun with another value of.

    It is no number on purpose: a shape rule that succeeds without looking at it holds for every
    length, and one that must look pins its node to this length.
    """

    __slots__ = ("kind", "pinned")

    def __init__(self, kind: str, value: int) -> None:
        self.kind, self.value = kind, value
        self.pinned = False  # whether any node has been pinned to it


@cache
def size(kind: str, value: int) -> Size:
    """The one Size of this kind ("rows", "lanes" or "new") and value."""
    return Size(kind, value)


def concrete(dims: Dims) -> tuple[int, ...]:
    return tuple([d.value if type(d) is Size else d for d in dims])


def show(dims: Dims) -> str:
    return f"[{' × '.join(map(str, concrete(dims)))}]" if dims else "a scalar"


class Op:
    """One operation, declared once. The planner knows only what these methods tell it."""

    name = ""
    view = False  # the kernel's result may share memory with its first argument
    in_place = False  # the kernel takes an array to write into as one more argument
    stacks = True  # siblings can run as one call, along a hidden axis
    shape: Callable[..., Dims]  # from each argument's dimensions, then the attrs; or a TensorError

    def __call__(self, *args: Tensor, attrs: tuple[Any, ...] = ()) -> Tensor:
        return node(self, args, attrs) if args[1:] else node1(self, args[0], attrs)

    def infer(self, args: Sequence[Tensor], attrs: tuple[Any, ...]) -> tuple[Dims, Dims] | None:
        """The hidden and visible dimensions, for an operation that does not just broadcast the
        hidden ones of its arguments."""
        return None

    def kernel(self, t: Tensor) -> Kernel:
        """The numpy function that computes `t`. It outlives `t`, so must not refer to it."""
        raise NotImplementedError

    def gradient(self, t: Tensor, g: Tensor, i: int) -> Tensor | None:
        """What argument `i` gets of the gradient `g` of `t`, before broadcasting is undone."""
        raise TensorError(f"gradient: cannot differentiate through {self.name}")

    def follows(self, t: Tensor, axis: int) -> Axes | None:
        """For part of `t` along `axis`: the axis on which each argument needs only the same part.

        None in place of an axis means that the whole argument is needed; None in place of the
        tuple, that this axis cannot be computed in part.
        """
        return None

    def narrowed(self, t: Tensor, args: Sequence[Tensor]) -> Tensor:
        """Part of `t`, from those parts of its arguments."""
        return node(self, tuple(args), t.attrs)

    def triangle(self, t: Tensor, *known: float | None) -> float | None:
        """What fills `t` above its diagonal (-inf or 0), given the same of each argument.

        None is unknown. A positive scalar is known as 1.
        """
        return None

    def causal(self, t: Tensor, *known: float | None) -> bool:
        """Whether those triangles keep later positions out of the axis that this op mixes."""
        return False


class Kind:
    """An operation on arguments of certain shapes. In `lead` and `shape`, ~i is feed i, a Size."""

    __slots__ = ("attrs", "lead", "op", "pinned", "shape")

    def __init__(self, op: Op, attrs: Dims, lead: Dims, shape: Dims, pinned: bool = False) -> None:
        self.op, self.attrs, self.lead, self.shape = op, attrs, lead, shape
        self.pinned = pinned  # it holds only for the lengths that the arguments have now


class Form(Kind):
    """A Kind, and the forms of its arguments: what all tensors of one structure share."""

    __slots__ = ("depth", "fixed", "kind")

    def __init__(self, kind: Kind, depth: int = 0) -> None:
        self.op, self.attrs, self.pinned = kind.op, kind.attrs, kind.pinned
        self.lead, self.shape = kind.lead, kind.shape
        self.kind, self.depth = kind, depth
        self.fixed = min(kind.shape, default=0) >= 0  # no Size is among its dimensions


class Tensor:
    """An immutable array, computed when the engine is asked for it and then kept in `value`."""

    __slots__ = ("args", "feeds", "form", "value")

    def __init__(self, form: Form, args: Sequence[Tensor], feeds: tuple[Feed, ...]) -> None:
        self.form = form
        self.args = args
        self.feeds = feeds
        self.value: Any = None

    @property
    def op(self) -> Op:
        return self.form.op

    @property
    def attrs(self) -> tuple[Any, ...]:
        return self.form.attrs

    @property
    def rank(self) -> int:
        return len(self.form.shape)

    @property
    def dims(self) -> Dims:
        shape = self.form.shape
        return shape if self.form.fixed else tuple([d if d >= 0 else self.feeds[~d] for d in shape])

    @property
    def lead(self) -> Dims:
        lead = self.form.lead
        return lead and tuple([d if d >= 0 else self.feeds[~d] for d in lead])

    @property
    def shape(self) -> tuple[int, ...]:
        shape = self.form.shape
        if self.form.fixed:
            return shape
        return tuple([d if d >= 0 else self.feeds[~d].value for d in shape])

    @property
    def lanes(self) -> Size | None:
        """The size of the batch that this tensor stands for, if any."""
        lead = self.form.lead
        return self.feeds[~lead[-1]] if lead and lead[-1] < 0 else None

    @property
    def key(self) -> tuple[Form, tuple[Feed, ...]]:
        return self.form, self.feeds


def broadcast_dims(a: Dims, b: Dims) -> Dims | None:
    if len(a) < len(b):
        a, b = b, a
    if a == b or not b:
        return a
    pairs = list(zip(a, (1,) * (len(a) - len(b)) + b, strict=True))
    if any(x != y and x != 1 and y != 1 for x, y in pairs):
        return None
    return tuple([y if x == 1 else x for x, y in pairs])


def joint_lead(op: Op, args: Sequence[Tensor]) -> Dims:
    lead: Dims = ()
    for arg in args:
        if arg.form.lead:
            joined = broadcast_dims(lead, arg.lead)
            if joined is None:
                raise TensorError(f"{op.name}: the batches differ in size")
            lead = joined
    return lead


def check_size(name: str, dims: Dims) -> None:
    if math.prod(concrete(dims)) > MAX_ELEMENTS:
        raise TensorError(f"{name}: {show(dims)} is over the limit of {MAX_ELEMENTS:,} numbers")


INPUT = Op()
INPUT.name, INPUT.stacks = "input", False

_forms: dict[tuple[Any, ...], Form] = {}
_kinds: dict[tuple[Any, ...], Kind] = {}
_allocate = object.__new__  # skipping __init__ halves the cost of a tensor


def leaf(feed: Feed, dims: Dims = (), lead: Dims = (), kind: str = "") -> Tensor:
    """A tensor that is given, not computed."""
    key, sizes = _leaf_key(kind, lead, dims)
    form = _forms.get(key) or _remember(key, Form(Kind(INPUT, (kind,), key[1], key[2])))
    tensor = Tensor(form, (), (feed, *sizes))
    tensor.value = feed.value
    return tensor


@lru_cache(maxsize=4096)
def _leaf_key(kind: str, lead: Dims, dims: Dims) -> tuple[Dims, Dims]:
    feeds = (None, *dict.fromkeys([d for d in lead + dims if type(d) is Size]))
    return (kind, _slots(lead, feeds), _slots(dims, feeds)), feeds[1:]


def node(op: Op, args: tuple[Tensor, ...], attrs: tuple[Any, ...] = ()) -> Tensor:
    """Apply an operation. A link in the key says how an argument's feeds sit among the result's."""
    form = args[0].form
    feeds, depth = args[0].feeds, form.depth
    key: Dims = (op, attrs, form)
    for arg in args[1:]:
        form, link = arg.form, None
        if arg.feeds != feeds:
            feeds, link = _join(feeds, arg.feeds)
        key += (form, link)
        if form.depth > depth:
            depth = form.depth
    if depth >= MAX_DEPTH:
        raise TensorError(
            f"{op.name}: this tensor is {MAX_DEPTH:,} operations deep. Does a definition call "
            "itself for ever? A loop that is meant to be this long should detach its results"
        )
    if len(feeds) > MAX_FEEDS:
        # Too many to carry along. With a feed and a form of its own, the node equals no other.
        feeds = (Feed(None), *[feed for feed in feeds if type(feed) is Size])
        return Tensor(Form(_infer(op, args, attrs, feeds), depth + 1), args, feeds)
    if (found := _forms.get(key)) is None:
        shapes = tuple([(part.lead, part.shape) if type(part) is Form else part for part in key])
        kind = _kinds.get(shapes) or _infer(op, args, attrs, feeds)
        if kind.pinned:
            key += tuple([arg.shape for arg in args])
        else:
            _kinds[shapes] = kind
        found = _remember(key, Form(kind, depth + 1))
    return Tensor(found, args, feeds)


def _join(feeds: tuple[Feed, ...], theirs: tuple[Feed, ...]) -> tuple[tuple[Feed, ...], Any]:
    """Both lists as one, and where the second's feeds are in it: None if they are its first."""
    if feeds[: len(theirs)] == theirs:
        return feeds, None
    for feed in theirs:
        if feed not in feeds:
            feeds += (feed,)
    return feeds, tuple(map(feeds.index, theirs)) if len(theirs) > 1 else feeds.index(feed)


def node1(op: Op, a: Tensor, attrs: tuple[Any, ...] = ()) -> Tensor:
    """`node`, quicker for a form seen before."""
    form = _forms.get((op, attrs, a.form))
    if form is None:
        return node(op, (a,), attrs)
    t = _allocate(Tensor)
    t.form, t.args, t.feeds = form, (a,), a.feeds
    t.value = None
    return t


def quick2(op: Op, otherwise: Callable[[Any, Any], Tensor]) -> Callable[[Any, Any], Tensor]:
    """A function that applies `op` to two tensors in one step if it has met their forms before.

    All else goes to `otherwise`. The page makes hundreds of these calls for each token.
    """
    find = _forms.get

    def apply(a: Any, b: Any) -> Tensor:
        if type(a) is not Tensor or type(b) is not Tensor:
            return otherwise(a, b)
        feeds, theirs = a.feeds, b.feeds
        if theirs is feeds or theirs == feeds:
            form = find((op, (), a.form, b.form, None))
        elif len(theirs) == 1:
            if theirs[0] not in feeds:
                feeds += theirs
            form = find((op, (), a.form, b.form, feeds.index(theirs[0]) or None))
        else:
            feeds, link = _join(feeds, theirs)
            form = find((op, (), a.form, b.form, link))
        if form is None:
            return otherwise(a, b)
        t = _allocate(Tensor)
        t.form, t.args, t.feeds = form, (a, b), feeds
        t.value = None
        return t

    return apply


def _infer(op: Op, args: tuple[Tensor, ...], attrs: tuple[Any, ...], feeds: Dims) -> Kind:
    given = [arg.dims for arg in args]
    pinned = False
    if inferred := op.infer(args, attrs):
        lead, dims = inferred
    else:
        lead = joint_lead(op, args)
        try:
            dims = op.shape(*given, *attrs)
        except (TensorError, TypeError):
            dims, pinned = op.shape(*map(concrete, given), *attrs), True
            for feed in feeds:
                if type(feed) is Size:
                    feed.pinned = True
    check_size(op.name, dims)
    return Kind(op, attrs, _slots(lead, feeds), _slots(dims, feeds), pinned)


def _slots(dims: Dims, feeds: Dims) -> tuple[int, ...]:
    return tuple([~feeds.index(d) if type(d) is Size else d for d in dims])


def _remember(key: tuple[Any, ...], form: Form) -> Form:
    if len(_forms) >= MAX_FORMS:
        _forms.clear()
        _kinds.clear()
    return _forms.setdefault(key, form)


def forget_forms(keep: int = MAX_FORMS, slack: int = 0) -> int:
    """Keep only the oldest forms, if there are `slack` too many, and give how many there are.

    A forgotten form stays valid. It is only no longer found, so its plan is made again.
    """
    if len(_forms) > keep + slack:
        for _ in range(len(_forms) - keep):
            _forms.popitem()
    return len(_forms)


def upward(roots: Iterable[Node], below: Callable[[Node], Iterable[Node]]) -> list[Node]:
    """The roots and all that is beneath them, each after what is directly below it."""
    order: list[Node] = []
    seen: set[Node] = set()
    stack: list[tuple[Node | None, Iterator[Node]]] = [(None, iter(roots))]
    while stack:
        for arg in stack[-1][1]:
            if arg not in seen:
                seen.add(arg)
                stack.append((arg, iter(below(arg))))
                break
        else:
            finished = stack.pop()[0]
            if finished is not None:
                order.append(finished)
    return order


def ancestry(roots: Iterable[Tensor]) -> list[Tensor]:
    """Every node beneath the roots, each after its arguments."""
    return upward(roots, attrgetter("args"))
