"""Where a tensor's elements lie in a packed array, through reshapes, permutations and slices.

As in CuTe, an axis is a sequence of modes, each a size and a stride. So a layout also follows the
reshapes for which PyTorch has to copy.
"""

import dataclasses
import itertools
import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

Shape = tuple[int, ...]


class Mode(NamedTuple):
    size: int
    stride: int  # 0 where it is broadcast


Axis = tuple[Mode, ...]  # outermost first


def count(modes: Iterable[Mode]) -> int:
    return math.prod(mode.size for mode in modes)


def by_stride(modes: Iterable[Mode]) -> list[Mode]:
    return sorted(modes, key=lambda mode: -mode.stride)


def coalesce(modes: Iterable[Mode]) -> Axis:
    merged: list[Mode] = []
    for size, stride in modes:
        if merged and merged[-1].stride == size * stride:
            merged[-1] = Mode(merged[-1].size * size, stride)
        elif size > 1:
            merged.append(Mode(size, stride))
    return tuple(merged)


def as_modes(offsets: list[int]) -> Axis | None:
    """The modes that reach these ascending offsets from the first, if any do."""
    if len(offsets) == 1:
        return ()
    step = offsets[1] - offsets[0]
    size = sum(1 for _ in itertools.takewhile(
        lambda i: offsets[i] == offsets[0] + i * step, range(len(offsets))
    ))  # fmt: skip
    starts = offsets[::size]
    if not step or [start + i * step for start in starts for i in range(size)] != offsets:
        return None
    outer = as_modes(starts)
    return None if outer is None else (*outer, Mode(size, step))


@dataclasses.dataclass(frozen=True)
class Layout:
    """A method gives None where its result is no layout."""

    axes: tuple[Axis, ...]
    offset: int = 0

    @staticmethod
    def packed(shape: Sequence[int], order: Sequence[int] | None = None) -> "Layout":
        """The axes lie in memory in this order, outermost first."""
        axes: list[Axis] = [()] * len(shape)
        stride = 1
        for axis in reversed(range(len(shape)) if order is None else order):
            axes[axis] = coalesce([Mode(shape[axis], stride)])
            stride *= shape[axis]
        return Layout(tuple(axes))

    @property
    def shape(self) -> Shape:
        return tuple(map(count, self.axes))

    def modes(self, axes: Iterable[int] | None = None) -> list[Mode]:
        chosen = self.axes if axes is None else (self.axes[axis] for axis in axes)
        return list(itertools.chain.from_iterable(chosen))

    def replace(self, axis: int, modes: Iterable[Mode], offset: int) -> "Layout":
        return Layout((*self.axes[:axis], coalesce(modes), *self.axes[axis + 1 :]), offset)

    def permute(self, order: Sequence[int]) -> "Layout":
        return Layout(tuple(self.axes[axis] for axis in order), self.offset)

    def expand(self, shape: Shape) -> "Layout":
        axes = ((),) * (len(shape) - len(self.axes)) + self.axes
        pairs = zip(axes, shape, strict=True)
        return Layout(tuple(axis or coalesce([Mode(size, 0)]) for axis, size in pairs), self.offset)

    def unbroadcast(self) -> "Layout":
        axes = (coalesce(mode for mode in axis if mode.stride) for axis in self.axes)
        return Layout(tuple(axes), self.offset)

    def reshape(self, shape: Shape) -> "Layout | None":
        left = list(coalesce(self.modes()))
        axes = []
        for size in shape:
            axis = []
            while size > 1:
                mode = left.pop(0)
                if mode.size > size and mode.size % size == 0:
                    left.insert(0, Mode(mode.size // size, mode.stride))
                    mode = Mode(size, mode.stride * left[0].size)
                elif size % mode.size:
                    return None
                axis.append(mode)
                size //= mode.size
            axes.append(tuple(axis))
        return Layout(tuple(axes), self.offset)

    def slice(self, axis: int, start: int, length: int, step: int = 1) -> "Layout | None":
        modes = coalesce(self.axes[axis])
        offset, rest = self.offset, start
        for size, stride in reversed(modes):
            offset, rest = offset + rest % size * stride, rest // size
        if length == 1:
            return self.replace(axis, [], offset)
        inner = count(modes[1:])
        if inner > 1 and (step > 1 or start % inner or length % inner):
            return None
        outer = Mode(length // inner, modes[0].stride * step)
        return self.replace(axis, [outer, *modes[1:]], offset)

    def split_at(self, pitch: int) -> "Layout | None":
        """With no mode that runs from within a row of `pitch` elements into the next."""
        axes = []
        for axis in self.axes:
            modes = []
            for size, stride in axis:
                if 0 < stride < pitch <= (size - 1) * stride:
                    if pitch % stride or size * stride % pitch:
                        return None
                    modes += [Mode(size * stride // pitch, pitch), Mode(pitch // stride, stride)]
                elif stride > pitch and stride % pitch:
                    return None
                else:
                    modes.append(Mode(size, stride))
            axes.append(tuple(modes))
        return Layout(tuple(axes), self.offset)

    def repack(self, order: Sequence[Mode]) -> "Layout":
        """Of a packed copy of its elements, in which the modes lie in this order."""
        strides = {mode: count(order[i + 1 :]) for i, mode in enumerate(order)}
        axes = ([Mode(mode.size, strides.get(mode, 0)) for mode in axis] for axis in self.axes)
        return Layout(tuple(map(tuple, axes)))


def rejoin(parts: Sequence[Layout], axis: int) -> Layout | None:
    """Slices of one array, concatenated in whichever order, if no two have an element in common."""
    parts = sorted(parts, key=lambda part: part.offset)
    first, offsets = parts[0], [part.offset for part in parts]
    if len({part.replace(axis, [], 0) for part in parts}) > 1:
        return None
    own = [coalesce(part.axes[axis]) for part in parts]
    strides = {mode.stride for modes in own for mode in modes}
    lengths = [0, *itertools.accumulate(map(count, own))]
    if len(set(own)) == 1 and (outer := as_modes(offsets)):
        joined = first.replace(axis, outer + own[0], first.offset)
    elif len(strides) == 1 and offsets == [offsets[0] + n * min(strides) for n in lengths[:-1]]:
        joined = first.replace(axis, [Mode(lengths[-1], min(strides))], first.offset)
    else:
        return None
    modes = by_stride(joined.unbroadcast().modes())
    is_apart = all(a.stride > (b.size - 1) * b.stride for a, b in itertools.pairwise(modes))
    return joined if is_apart else None
