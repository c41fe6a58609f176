"""Batch norm, the activation and the unit norm N, on a block of one term's rows that is in cache.

y is padded to whole vectors with zeros. The rows of `norm` are batch norm's mean, scale and shift, padded alike.
`factor` holds what N multiplies each row by, and `radial` the part of its gradient that N takes out.
`soon` is the next block, which comes into cache meanwhile.
"""

import numpy as np

from .compiling import leaf
from .lanes import (
    LANES,
    Vector,
    get,
    if_greater,
    inline,
    load,
    maximum,
    minimum,
    prefetch,
    put,
    splat,
    sqrt,
    store,
    total,
)
from .memory import Array
from .terms import SHORTEST


@leaf
def measure(y: Array, part: Array, sums: Array) -> None:
    """Add the columns' sums of values and of squares to `sums`.

    They are taken about the first row and moved to zero in float64, so that a large mean does not swamp the variance.
    """
    for h in range(0, y.shape[1], LANES):
        origin, values, squares = get(y, (0, h)), splat(0.0), splat(0.0)
        for v in range(len(y)):
            gap = get(y, (v, h)) - origin
            values, squares = values + gap, squares + gap * gap
        put(part, (0, h), values)
        put(part, (1, h), squares)
    for c in range(y.shape[1]):
        centre = np.float64(y[0, c])
        sums[0, c] += part[0, c] + len(y) * centre
        sums[1, c] += part[1, c] + centre * (2.0 * part[0, c] + len(y) * centre)


@inline
def _activate(z: Vector, slope: float) -> Vector:
    return maximum(z, 0.0) + slope * minimum(z, 0.0) if slope else maximum(0.0, z)


@inline
def _value(y: Array, norm: Array, slope: float, v: int, h: int) -> Vector:
    return _activate((get(y, (v, h)) - get(norm, (0, h))) * get(norm, (1, h)) + get(norm, (2, h)), slope)


@inline
def _to_factors(squares: Array) -> None:
    for v in range(0, len(squares), LANES):
        store(squares, (v,), 1.0 / maximum(SHORTEST, sqrt(load(squares, (v,)))))


@inline
def _radial(dot: Vector, factor: float) -> np.float32:
    return total(dot) * factor * factor if factor < np.float32(1 / SHORTEST) else np.float32(0)


@leaf
def find_factors(y: Array, norm: Array, slope: float, factor: Array) -> None:
    for v in range(len(y)):
        squares = splat(0.0)
        for h in range(0, y.shape[1], LANES):
            value = _value(y, norm, slope, v, h)
            squares = squares + value * value
        factor[v] = total(squares)
    _to_factors(factor)


@leaf
def add_term(y: Array, norm: Array, slope: float, factor: Array, out: Array, add: bool, soon: Array) -> None:
    for h in range(0, y.shape[1], LANES):
        mean, scale, shift = get(norm, (0, h)), get(norm, (1, h)), get(norm, (2, h))
        for v in range(len(y)):
            prefetch(soon, h * len(y) + v * LANES)
            value = factor[v] * _activate((get(y, (v, h)) - mean) * scale + shift, slope)
            store(out, (v, h), value + load(out, (v, h)) if add else value)


@leaf
def find_radials(y: Array, norm: Array, slope: float, factor: Array, grad: Array, radial: Array) -> None:
    for v in range(len(y)):
        dot = splat(0.0)
        for h in range(0, y.shape[1], LANES):
            dot = dot + load(grad, (v, h)) * _value(y, norm, slope, v, h)
        radial[v] = _radial(dot, factor[v])


@inline
def _through_activation(z: Vector, slope: float, factor: float, radial: float, grad: Vector) -> tuple[Vector, Vector]:
    """The gradients of batch norm's output z, and of the slope."""
    if not slope:
        dvalue = factor * (grad - radial * maximum(0.0, z))
        return if_greater(z, 0.0, dvalue), dvalue * minimum(0.0, z)
    dvalue = factor * (grad - radial * _activate(z, slope))
    return slope * dvalue + (1 - slope) * if_greater(z, 0.0, dvalue), dvalue * minimum(0.0, z)


@leaf
def sum_gradients(
    y: Array, norm: Array, slope: float, factor: Array, radial: Array, grad: Array, sums: Array, soon: Array
) -> None:
    """Add to `sums` the columns' sums of dz, of dz (y − mean), and of the slope's gradient."""
    for h in range(0, y.shape[1], LANES):
        mean, scale, shift = get(norm, (0, h)), get(norm, (1, h)), get(norm, (2, h))
        plain = centred = leaked = splat(0.0)
        for v in range(len(y)):
            prefetch(soon, h * len(y) + v * LANES)
            gap = get(y, (v, h)) - mean
            dz, dslope = _through_activation(gap * scale + shift, slope, factor[v], radial[v], load(grad, (v, h)))
            plain, centred, leaked = plain + dz, centred + dz * gap, leaked + dslope
        put(sums, (0, h), get(sums, (0, h)) + plain)
        put(sums, (1, h), get(sums, (1, h)) + centred)
        put(sums, (2, h), get(sums, (2, h)) + leaked)


@leaf
def through_norm(
    y: Array, norm: Array, slope: float, factor: Array, radial: Array, grad: Array, means: Array, dy: Array
) -> None:
    """The rows of `means` are what dz loses to the batch's mean, and to its variance for each unit of y − mean."""
    for v in range(len(y)):
        for h in range(0, y.shape[1], LANES):
            gap, scale = get(y, (v, h)) - get(norm, (0, h)), get(norm, (1, h))
            z = gap * scale + get(norm, (2, h))
            dz = _through_activation(z, slope, factor[v], radial[v], load(grad, (v, h)))[0]
            put(dy, (v, h), scale * (dz - get(means, (0, h)) - get(means, (1, h)) * gap))


@inline
def _joined(x: Array, summed: Array, times: float, v: int, h: int) -> Vector:
    return load(x, (v, h)) + times * maximum(0.0, get(summed, (v, h)))


@leaf
def add_residual(x: Array, summed: Array, times: float, factor: Array, out: Array) -> None:
    """out = N(x + ReLU(times · summed))."""
    for v in range(len(x)):
        squares = splat(0.0)
        for h in range(0, x.shape[1], LANES):
            value = _joined(x, summed, times, v, h)
            squares = squares + value * value
        factor[v] = total(squares)
    _to_factors(factor)
    for v in range(len(x)):
        for h in range(0, x.shape[1], LANES):
            store(out, (v, h), factor[v] * _joined(x, summed, times, v, h))


@leaf
def through_residual(x: Array, summed: Array, times: float, factor: Array, grad: Array, dx: Array, dsum: Array) -> None:
    """It makes the output again instead of reading it, so the caller may have changed that in place."""
    for v in range(len(x)):
        dot = splat(0.0)
        for h in range(0, x.shape[1], LANES):
            dot = dot + load(grad, (v, h)) * _joined(x, summed, times, v, h)
        radial = _radial(dot, factor[v])
        for h in range(0, x.shape[1], LANES):
            d = factor[v] * (load(grad, (v, h)) - radial * _joined(x, summed, times, v, h))
            store(dx, (v, h), d)
            put(dsum, (v, h), if_greater(get(summed, (v, h)), 0.0, times * d))
