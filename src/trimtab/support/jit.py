"""Kernels: loops that run as plain Python while their work is small, and through numba once that pays.

Importing numba costs half a second, and compiling a kernel one to ten. A kernel therefore starts as the function
that it is written as, and is compiled when its arguments are large or the process has spent enough time in kernels.

Both ways must give the same bits, which tests/balancers/test_jit.py checks. So, in a kernel:

- Add floats in a loop. numpy's `sum` adds in pairs, and numba's from left to right.
- Do not mix float32 with other floats in arithmetic. numpy keeps float32 where numba widens it.
- Take an int64 for anything that can pass 2**31. numpy keeps int32 where numba widens it.
- Keep its constants in its own file or a callee's. The cache notices edits to those files only.

Prefer a loop to numpy's `max`, `cumsum` and the like. The first kernel with one takes 0.1 s longer to load.
In a hot loop, an unsigned index saves the check for being negative. An inner loop of a step or two is quicker with
`while`, which the compiler does not vectorise.
"""

import os
import threading
import time
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from enum import Enum, auto
from functools import cache, cached_property
from pathlib import Path
from types import CodeType, FunctionType
from typing import Any, Generic, TypeVar

import numpy as np

from trimtab.errors import InputError

Returned = TypeVar("Returned")

SECONDS_BEFORE_IMPORT = 0.02
"""How long all kernels together run as Python before numba is imported. A large job loses this much."""
SECONDS_BEFORE_COMPILING = 1.5
"""The same before those that are not in numba's cache are compiled. No run loses more to a cache that is empty."""
LARGE = 30_000
"""A call cannot change ways once it has begun, so one with more array elements than this is compiled at once."""
MODE_VARIABLE = "TRIMTAB_KERNELS"


class Mode(Enum):
    AUTO = "auto"
    COMPILED = "compiled"
    PYTHON = "python"


class _Kind(Enum):
    PLAIN = auto()
    HOT = auto()
    LONG = auto()
    INLINED = auto()
    LEAN = auto()


def kernel(function: Callable[..., Returned]) -> Callable[..., Returned]:
    """Make a function a kernel. numba converts its arguments, so only its result keeps its type for mypy."""
    return _Kernel(function, _Kind.PLAIN)


def hot_loop(function: Callable[..., Returned]) -> Callable[..., Returned]:
    """Make a kernel that takes nearly all of its callers' time. It is compiled early, even if they are not."""
    return _Kernel(function, _Kind.HOT)


def long_search(function: Callable[..., Returned]) -> Callable[..., Returned]:
    """Make a kernel that is always compiled, since it takes millions of steps however small its arguments."""
    return _Kernel(function, _Kind.LONG)


def inlined(function: Callable[..., Returned]) -> Callable[..., Returned]:
    """Make a kernel that is inlined, for a hot loop in which a call would count references to its arrays."""
    return _Kernel(function, _Kind.INLINED)


def lean(function: Callable[..., Returned]) -> Callable[..., Returned]:
    """Make a kernel whose calls are cheap, as they count no references. Neither it nor a callee may make an array."""
    return _Kernel(function, _Kind.LEAN)


class _Process:
    """What the kernels of this process have done so far. A race between threads only shifts when one is compiled."""

    python_seconds = 0.0
    compiled_kernels = 0
    compiles: bool | None = None  # overrides the rule for kernels that are not compiled yet
    lock = threading.Lock()


class _Kernel(Generic[Returned]):
    def __init__(self, function: Callable[..., Returned], kind: _Kind) -> None:
        self.function = function
        self.kind = kind
        self.is_compiled = False

    def __call__(self, *arguments: Any) -> Returned:
        if mode() is Mode.PYTHON:
            return self._run_as_python(arguments)
        if not self.is_compiled:
            with _Process.lock:  # so that threads share one compilation
                if self._is_due(arguments):
                    self._compiled = self._entry_point
                    self.is_compiled = True
                    _Process.compiled_kernels += 1
        if self.is_compiled:
            return self._compiled(*arguments)
        return self._run_as_python(arguments)

    def _is_due(self, arguments: tuple[Any, ...]) -> bool:
        if _Process.compiles is not None:
            return _Process.compiles
        return mode() is Mode.COMPILED or self._compiling_pays(arguments)

    def _compiling_pays(self, arguments: tuple[Any, ...]) -> bool:
        if self.kind is _Kind.LONG or _elements(arguments) > LARGE:
            return True
        if _Process.python_seconds < SECONDS_BEFORE_IMPORT and not _Process.compiled_kernels:
            return False
        return self.kind is _Kind.HOT or self._is_cached or _Process.python_seconds > SECONDS_BEFORE_COMPILING

    def _run_as_python(self, arguments: tuple[Any, ...]) -> Returned:
        began = time.thread_time()
        compiled_before = _Process.compiled_kernels
        with np.errstate(all="ignore"):  # compiled code overflows and divides by zero silently
            result = self._python(*arguments)
        if _Process.compiled_kernels == compiled_before:  # otherwise the time went into compiling a hot loop
            _Process.python_seconds += time.thread_time() - began
        return _with_python_scalars(result)

    @cached_property
    def _python(self) -> Callable[..., Returned]:
        return _with_callees(self.function, lambda callee: callee._inside_python)

    @property
    def _inside_python(self) -> Callable[..., Returned]:
        """Return the form in which a kernel that runs as Python calls this one."""
        if self.kind is not _Kind.HOT:
            return self._python
        # An int here and a np.int32 there would have it compiled twice.
        return lambda *arguments: self(*_with_python_scalars(arguments))

    @cached_property
    def _entry_point(self) -> Any:
        """Return the form compiled for calls from Python, which is kept in numba's cache."""
        from numba.core.runtime import rtsys

        compiled = self._njit(cache=True, nogil=True)
        cache = compiled._cache

        def load(signature: object, context: object) -> object:
            """Load without numba's tables of all that it can compile, which take half a second to build."""
            rtsys.initialize(context)
            with cache._guard_against_spurious_io_errors():
                return cache._load_overload(signature, context)

        cache.load_overload = load
        return compiled

    @cached_property
    def _callee(self) -> Any:
        """Return the form compiled for calls from other kernels. Without Python's wrapper, that is much quicker."""
        return self._njit(no_cpython_wrapper=True, inline="always" if self.kind is _Kind.INLINED else "never")

    def _njit(self, **options: object) -> Any:
        import numba

        function = _with_callees(self.function, lambda callee: callee._callee)
        function.__qualname__ = self._name_in_cache
        # Without fastmath, so that results are the same to the bit on every machine.
        return numba.njit(error_model="numpy", no_cfunc_wrapper=True, _nrt=self.kind is not _Kind.LEAN, **options)(
            function
        )

    @cached_property
    def _files(self) -> set[str]:
        """Return the kernel's source file, and those of all that it calls."""
        files = {self.function.__code__.co_filename}
        for callee in _callees(self.function).values():
            files |= callee._files
        return files

    @cached_property
    def _name_in_cache(self) -> str:
        """Return a name with a checksum of the sources, since numba would miss an edit to a callee's file."""
        sources = b"".join(Path(file).read_bytes() for file in sorted(self._files))
        return f"{self.function.__name__}_{zlib.crc32(sources):08x}"

    @cached_property
    def _is_cached(self) -> bool:
        """Return whether numba has an index file for it. A wrong answer costs only time."""
        folder = Path(self._entry_point.stats.cache_path)
        return any(folder.glob(f"*.{self._name_in_cache}-*.nbi"))


@contextmanager
def compiling(at_once: bool) -> Iterator[None]:
    """Compile each kernel at its first call, or else none. A running program can afford that only before it starts."""
    before, _Process.compiles = _Process.compiles, at_once
    try:
        yield
    finally:
        _Process.compiles = before


@cache
def mode() -> Mode:
    text = os.environ.get(MODE_VARIABLE)
    try:
        return Mode(text) if text else Mode.AUTO
    except ValueError:
        choices = ", ".join(mode.value for mode in Mode)
        raise InputError(f"{MODE_VARIABLE} is {text!r}; choose from {choices}") from None


def _with_callees(function: Callable[..., Any], form_of: Callable[[_Kernel[Any]], object]) -> FunctionType:
    """Return a copy of `function` that calls the chosen form of each kernel."""
    callees = {name: form_of(callee) for name, callee in _callees(function).items()}
    return FunctionType(function.__code__, function.__globals__ | callees, argdefs=function.__defaults__)


def _callees(function: Callable[..., Any]) -> dict[str, _Kernel[Any]]:
    named = {name: function.__globals__.get(name) for name in _names_in(function.__code__)}
    return {name: value for name, value in named.items() if isinstance(value, _Kernel)}


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):  # a comprehension
            yield from _names_in(constant)


def _elements(value: object) -> int:
    if isinstance(value, tuple):
        return sum(map(_elements, value))
    return value.size if isinstance(value, np.ndarray) else 0


def _with_python_scalars(result: Any) -> Any:
    """Turn numpy's scalars in a result into Python's, as numba returns them."""
    if type(result) is tuple:
        return tuple(map(_with_python_scalars, result))
    return result.item() if isinstance(result, np.generic) else result
