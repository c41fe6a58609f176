"""How kernels are compiled, where the result is cached, and on which threads they run."""

import contextlib
import functools
import hashlib
import os
import pickle
import sys
import threading
import types
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
import torch
from numba.core import caching

from ..locations import cache_folder

# On macOS, torch and scikit-learn each bring an OpenMP runtime, and a third one crashes. numba's own pool needs none.
_OWN_POOL = sys.platform == "darwin" and numba.config.THREADING_LAYER == "default"
if _OWN_POOL:
    numba.config.THREADING_LAYER = "workqueue"
_one_at_a_time = threading.Lock()  # that pool aborts if two threads enter it


class _Threads(threading.local):
    forked = False
    count = 0  # as numba was last told by this thread


_threads = _Threads()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: setattr(_Threads, "forked", True))


@functools.cache
def _sources() -> bytes:
    return hashlib.sha256(b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))).digest()


class _InOurCache(caching.UserWideCacheLocator):
    def get_cache_path(self) -> str:
        return str(cache_folder() / "numba" / self.get_suitable_cache_subpath(self._py_file))


class _Places(caching.CompileResultCacheImpl):
    _locator_classes = (caching.UserProvidedCacheLocator, caching.InTreeCacheLocator, _InOurCache)


class _Cache(caching.FunctionCache):
    """numba's cache, but an entry also ends when a kernel that it calls changes, and a damaged one is made again."""

    _impl_class = _Places

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._cache_file._source_stamp = self._cache_file._source_stamp, _sources()

    def load_overload(self, *args: Any) -> Any:
        try:
            return super().load_overload(*args)
        except EOFError, pickle.UnpicklingError:
            self.flush()
            return None


def _compiled(function: Callable[..., Any], **options: bool) -> Any:
    kernel = numba.njit(error_model="numpy", **options)(function)
    with contextlib.suppress(RuntimeError):  # no folder is writable, so each process compiles for itself
        kernel._cache = _Cache(function)
    return kernel


serial = _compiled
# Allocates nothing, and so need not count references to its arrays, which threads would contend for.
leaf = functools.partial(_compiled, _nrt=False)


def threads() -> int:
    """`torch.set_num_threads` is the one control of how many cores the kernels take.

    A forked process, such as a `DataLoader`'s worker, takes one: a pool of threads does not survive a fork.
    """
    return 1 if _Threads.forked else torch.get_num_threads()


def threads_granted() -> int:
    """As many of `threads` as numba's pool holds."""
    return min(threads(), numba.config.NUMBA_NUM_THREADS)


def _use_threads(count: int) -> None:
    numba.set_num_threads(threads_granted())
    torch.set_num_threads(count)  # the two may share an OpenMP pool, and starting numba resizes it
    _threads.count = count


def parallel(function: Callable[..., Any]) -> Callable[..., Any]:
    """A kernel whose `prange` is shared among the threads. For one thread it compiles faster without."""
    twin = types.FunctionType(function.__code__, function.__globals__)
    twin.__qualname__ = f"{function.__qualname__}_threaded"  # numba names the cache's files by this
    alone, shared = _compiled(function), _compiled(twin, parallel=True)

    @functools.wraps(function)
    def kernel(*args: Any) -> Any:
        if (count := threads()) == 1:
            return alone(*args)
        if count != _threads.count:
            _use_threads(count)
        if not _OWN_POOL:
            return shared(*args)
        with _one_at_a_time:
            return shared(*args)

    return kernel
