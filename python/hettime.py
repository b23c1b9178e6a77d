"""Marks regions for hettime. Copy this one file next to your program.

    import hettime

    with hettime.region("forward"):
        loss = model(batch)

Outside hettime it does nothing, and waits for nothing.
"""

from __future__ import annotations

import contextlib
import ctypes
import fcntl
import functools
import itertools
import os
import sys
import threading
import time
from collections.abc import Callable
from typing import Any, TypeVar, cast

__all__ = ["begin", "end", "region"]

_Function = TypeVar("_Function", bound="Callable[..., Any]")
_LONGEST_NAME = 1000
_MARKS_PER_LOOK = 4096
_BLANKS = str.maketrans("\t\n\r", "   ")


def _open(variable: str) -> int | None:
    try:
        return os.open(os.environ[variable], os.O_WRONLY | os.O_APPEND)
    except (KeyError, OSError):
        return None


_timed_file = _open("HETTIME_TIMED_MARKS")
_file = _open("HETTIME_MARKS") if _timed_file is None else _timed_file
_written = itertools.count(1)
_cuda: ctypes.CDLL | None = None


def _wait_for_cuda() -> None:
    """Waits for the work queued on each card that this process uses, whichever library queued it."""
    global _cuda
    if _cuda is None:
        try:
            # A process that has not loaded the driver has no work queued, and must not get a context.
            _cuda = ctypes.CDLL("libcuda.so.1", mode=os.RTLD_NOLOAD)
        except OSError:
            return
    count, card, flags, active = (ctypes.c_int() for _ in range(4))
    context = ctypes.c_void_p()
    if _cuda.cuDeviceGetCount(ctypes.byref(count)) != 0:
        return
    for index in range(count.value):
        _cuda.cuDeviceGet(ctypes.byref(card), index)
        failed = _cuda.cuDevicePrimaryCtxGetState(card, ctypes.byref(flags), ctypes.byref(active))
        if not failed and active.value and _cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), card) == 0:
            _cuda.cuCtxPushCurrent_v2(context)
            _cuda.cuCtxSynchronize()
            _cuda.cuCtxPopCurrent_v2(ctypes.byref(context))
            _cuda.cuDevicePrimaryCtxRelease_v2(card)


def _is_capturing() -> bool:
    """Waiting would break a CUDA graph that PyTorch is capturing."""
    cuda = getattr(sys.modules.get("torch"), "cuda", None)
    return cuda is not None and bool(cuda.is_initialized() and cuda.is_current_stream_capturing())


def _mark(edge: str, name: str, sync: bool) -> None:
    global _file
    file = _file
    if file is None:
        return
    name = str(name)[:_LONGEST_NAME].translate(_BLANKS).strip() or "unnamed"
    if sync and not _is_capturing():
        _wait_for_cuda()
    now = time.clock_gettime_ns(time.CLOCK_MONOTONIC)
    line = f"{edge} {name}\t{now}\t{os.getpid()}\t{threading.get_native_id()}\n"
    # A program must not fail for the sake of its measurement.
    with contextlib.suppress(OSError):
        os.write(file, line.encode(errors="replace"))
        # hettime holds a lock on the file while it lives. Without it, the file would fill the memory.
        if next(_written) % _MARKS_PER_LOOK == 0 and file == _timed_file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            _file = None


def begin(name: str, *, sync: bool = True) -> None:
    """Begins a region, once the queued CUDA work is done unless `sync` is false."""
    _mark("begin", name, sync)


def end(name: str, *, sync: bool = True) -> None:
    """Ends a region, once the queued CUDA work is done unless `sync` is false."""
    _mark("end", name, sync)


class region:
    """A region around a `with` block or a decorated function. Regions may nest, repeat and overlap."""

    def __init__(self, name: str, *, sync: bool = True) -> None:
        if callable(name):
            raise TypeError('a region needs a name: write @hettime.region("NAME")')
        self.name, self.sync = name, sync

    def __enter__(self) -> None:
        begin(self.name, sync=self.sync)

    def __exit__(self, *exception: object) -> None:
        end(self.name, sync=self.sync)

    def __call__(self, function: _Function) -> _Function:
        """A coroutine's or a generator's region lasts from its first step to its last."""
        import inspect

        def plain(*args: Any, **kwargs: Any) -> Any:
            with self:
                return function(*args, **kwargs)

        def generator(*args: Any, **kwargs: Any) -> Any:
            with self:
                return (yield from function(*args, **kwargs))

        async def coroutine(*args: Any, **kwargs: Any) -> Any:
            with self:
                return await function(*args, **kwargs)

        if inspect.isasyncgenfunction(function):
            raise TypeError("use `with hettime.region(...)` inside an asynchronous generator")
        wrapper = generator if inspect.isgeneratorfunction(function) else plain
        wrapper = coroutine if inspect.iscoroutinefunction(function) else wrapper
        return cast(_Function, functools.wraps(function)(wrapper))
