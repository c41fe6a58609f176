"""LapPE's input for one small graph, the same on any machine."""

import functools
import itertools

import numpy as np
import scipy.linalg

FREQUENCIES = 10
REVISION = 2  # of the cache, and of the records whose model reads a spectrum
SAME_EIGENVALUE = 1e-8  # across a wider gap, rounding moves an eigenvector by less than float32 can show


def normalised(a: np.ndarray) -> np.ndarray:
    scale = np.maximum(a.sum(1), 1) ** -0.5
    return scale[:, None] * a * scale


def within(a: np.ndarray, hops: int) -> np.ndarray:
    """The adjacency matrix that joins all pairs at most `hops` apart."""
    n = len(a)
    identity = np.eye(n, dtype=bool)
    rows, columns = np.nonzero((a != 0) | identity)
    first, reached = np.searchsorted(rows, np.arange(n)), np.packbits(identity, axis=1)  # a bit for each pair
    for _ in range(hops):
        reached = np.bitwise_or.reduceat(reached[columns], first)
    return (np.unpackbits(reached, axis=1, count=n) ^ identity).astype(np.float64)


@functools.lru_cache(maxsize=1024)
def _probes(n: int) -> np.ndarray:
    return np.random.RandomState(0).standard_normal((n, FREQUENCIES))  # numpy never changes this generator's stream


def _lowest(laplacian: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """At least the `count` lowest eigenpairs, and the whole eigenspace of the last of them."""
    if len(laplacian) > count:
        values, vectors = scipy.linalg.eigh(laplacian, subset_by_index=(0, count), check_finite=False)
        if values[-1] - values[-2] > SAME_EIGENVALUE:
            return values, vectors
    return np.linalg.eigh(laplacian)


def spectrum(a: np.ndarray, normalise: bool) -> np.ndarray:
    """[n, 10, 2]: each node's entry in the lowest unit eigenvectors of the Laplacian, beside their eigenvalues.

    The trivial one is included, and NaN marks those that a small graph lacks. A solver may return any orthonormal
    basis V of an eigenspace, but V Vᵀ is always the same. So the basis here is Gram-Schmidt's of V Vᵀ R, for fixed
    random vectors R. That settles signs too.
    """
    n, count = len(a), min(len(a), FREQUENCIES)
    values, vectors = _lowest(np.eye(n) - normalised(a) if normalise else np.diag(a.sum(1)) - a, count)
    out = np.full((n, FREQUENCIES, 2), np.nan, np.float32)
    out[:, :count, 1] = values[:count].clip(min=0)
    starts = np.flatnonzero(np.diff(values) > SAME_EIGENVALUE) + 1
    for first, end in itertools.pairwise([0, *starts, len(values)]):
        if first >= count:
            break
        space, wanted = vectors[:, first:end], slice(first, min(end, count))
        turn, triangle = np.linalg.qr(space.T @ _probes(n)[:, wanted])
        out[:, wanted, 0] = space @ (turn * np.copysign(1, triangle.diagonal()))
    return out
