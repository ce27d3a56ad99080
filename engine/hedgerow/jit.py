"""How kernels are compiled and cached; the only place that sets numba's options.

Kernels run without numba's reference counting, which would otherwise cost more than the work in
the small ones. So they cannot allocate: Python provides every array, and kernels fill them.
"""

import contextlib
import hashlib
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import platformdirs
from numba import types
from numba.core import caching, cgutils
from numba.extending import intrinsic, register_jitable

from hedgerow.linking import CALLEE_COMPILER, ENTRY_COMPILER

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS = {"_nrt": False, "nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
_CALLEE_OPTIONS = {"pipeline_class": CALLEE_COMPILER, **_OPTIONS}


def _sources_digest() -> str:
    """Hash every file that kernels are made of.

    Numba watches only a kernel's own file, so an edited callee would leave its callers stale.
    """
    digest = hashlib.sha256(f"{numba.__version__} {numba.config.BOUNDSCHECK}".encode())
    root = Path(__file__).parent
    shared_constants = {
        "jit.py",
        "layout.py",
        "limits.py",
        "linking.py",
        "results.py",
        "settings.py",
    }
    for path in sorted(root.rglob("*.py")):
        source = path.read_bytes()
        if path.name in shared_constants or b"from hedgerow.jit import" in source:
            digest.update(source)
    return digest.hexdigest()[:16]


_DIGEST = _sources_digest()
CACHE = Path(os.environ.get("HEDGEROW_CACHE_DIR") or platformdirs.user_cache_dir("hedgerow"))
CACHE /= _DIGEST


class _Locator(caching.UserWideCacheLocator):  # type: ignore[misc]
    """Keeps compiled code under the sources' hash, so a read-only, prebuilt cache serves too."""

    def get_cache_path(self) -> str:
        return str(CACHE)

    def get_source_stamp(self) -> str:
        return _DIGEST

    @classmethod
    def from_function(cls, function: Callable[..., Any], file: str) -> "_Locator":
        return cls(function, file)


class _Results(caching.CompileResultCacheImpl):  # type: ignore[misc]
    _locator_classes = (_Locator,)


class _Cache(caching.FunctionCache):  # type: ignore[misc]
    _impl_class = _Results

    def save_overload(self, signature: object, compiled: object) -> None:
        # Without a writable folder each process compiles for itself, which is slow but right.
        with contextlib.suppress(OSError):
            super().save_overload(signature, compiled)


def entry(function: Function) -> Function:
    """Compile a kernel that Python calls, and keep it on disk."""
    dispatcher = numba.njit(pipeline_class=ENTRY_COMPILER, **_OPTIONS)(function)
    dispatcher._cache = _Cache(function)
    return cast(Function, dispatcher)


def kernel(function: Function) -> Function:
    """Compile a kernel that only other kernels call. Python runs its plain source instead."""
    return cast(Function, register_jitable(**_CALLEE_OPTIONS)(function))


def inline(function: Function) -> Function:
    """As `kernel`, for one so small that a call would cost more than its body."""
    return cast(Function, register_jitable(forceinline=True, **_CALLEE_OPTIONS)(function))


def llvm(emit: Callable[..., None]) -> Callable[..., None]:
    """Make a kernel from a function that writes its instructions with an LLVM builder.

    The kernel takes contiguous arrays and integers. `emit` gets the builder, then their LLVM forms.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        parts = cgutils.unpack_tuple(builder, arguments[0])
        emit(
            builder,
            *(
                context.make_array(kind)(context, builder, part)
                if isinstance(kind, types.Array)
                else context.cast(builder, part, kind, types.int64)
                for kind, part in zip(signature.args[0], parts, strict=True)
            ),
        )
        return context.get_dummy_value()

    def typed(_: Any, *kinds: Any) -> Any:
        return types.void(types.StarArgTuple.from_types(kinds)), generate

    return cast(Callable[..., None], intrinsic(typed))
