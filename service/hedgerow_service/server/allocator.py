"""Makes glibc's allocator return freed memory, so that a server stays near its models' size."""

import ctypes
import os
import platform

# These are the numbers that malloc.h gives to the parameters of mallopt.
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8
_SETTINGS = {
    # By default each thread gets an arena, and what one thread frees no other can use.
    ("arena_max", _M_ARENA_MAX): 1,
    # By default these rise to 32 and 64 MiB, and freed copies of a model then stay in the heap.
    ("mmap_threshold", _M_MMAP_THRESHOLD): 1 << 20,
    ("trim_threshold", _M_TRIM_THRESHOLD): 8 << 20,
}


def configure() -> None:
    """Call this before any thread starts. What the environment sets is left as it is."""
    if platform.libc_ver()[0] != "glibc":
        return
    mallopt, tunables = ctypes.CDLL(None).mallopt, os.environ.get("GLIBC_TUNABLES", "")
    variables = {name.rstrip("_") for name in os.environ}
    for (name, parameter), value in _SETTINGS.items():
        if f"MALLOC_{name.upper()}" not in variables and f"malloc.{name}=" not in tunables:
            mallopt(parameter, value)
