"""Layouts, against NumPy's views of an array that holds its own offsets."""

import math
import random

import numpy as np
import pytest

from warpgauge.convert.layout import Layout, rejoin


def offsets(layout):
    found = np.array(layout.offset)
    for size, stride in layout.modes():
        found = found[..., None] + np.arange(size) * stride
    return found.reshape(layout.shape)


def random_shape(size, choose):
    shape = []
    for _ in range(choose.randrange(4)):
        shape.append(choose.choice([n for n in range(1, size + 1) if size % n == 0]))
        size //= shape[-1]
    return (*shape, size)


def step(layout, array, choose):
    axis = choose.randrange(array.ndim)
    match choose.randrange(4):
        case 0:
            order = choose.sample(range(array.ndim), array.ndim)
            return layout.permute(order), array.transpose(order)
        case 1:
            shape = random_shape(array.size, choose)
            return layout.reshape(shape), array.reshape(shape)
        case 2:
            return layout.split_at(choose.choice([2, 6, 12])), array
    start, stride = choose.randrange(array.shape[axis] // 2 + 1), choose.choice([1, 1, 2])
    part = array.take(range(start, array.shape[axis], stride), axis)
    return layout.slice(axis, start, part.shape[axis], stride), part


@pytest.mark.parametrize("seed", range(4))
def test_a_layout_follows_views_or_says_that_it_cannot(seed):
    choose, followed = random.Random(seed), 0
    for _ in range(100):
        shape = random_shape(144, choose)
        layout, array = Layout.packed(shape), np.arange(math.prod(shape)).reshape(shape)
        for _ in range(6):
            changed, expected = step(layout, array, choose)
            if changed:
                layout, array, followed = changed, expected, followed + 1
                np.testing.assert_array_equal(offsets(layout), array)
    assert followed > 450


def test_slices_rejoin_only_if_they_do_not_overlap():
    whole = Layout.packed((4, 6))
    assert rejoin([whole.slice(1, 4, 2), whole.slice(1, 0, 4)], 1) == whole
    halves = rejoin([whole.slice(0, 0, 2), whole.slice(0, 2, 2)], 1)
    assert offsets(halves)[0].tolist() == [*range(6), *range(12, 18)]
    assert rejoin([whole.slice(0, 0, 3), whole.slice(0, 1, 3)], 1) is None
    assert rejoin([whole, whole], 1) is None
