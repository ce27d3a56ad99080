"""Lays out the packages, and builds the compiled core. All else is in pyproject.toml."""

import os
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, find_packages, setup

CORE = Path("engine/hedgerow/core")
PROTO = "hedgerow_service.proto.hedgerow.v1"
FLAGS = [
    "-std=c++17",
    "-g0",
    "-ffp-contract=off",  # a fused a*b+c rounds differently, and only some processors have one
    "-fno-math-errno",
    "-fno-trapping-math",
    "-fno-wrapv",  # which Python's own flags ask for, and which slows loops over ints
    "-fopenmp-simd",  # the pragmas in lanes.h; no threads and no library
]
CHECKS = [
    "-O0",
    "-g1",
    "-fsanitize=address,undefined",
    "-fno-sanitize-recover",
    "-D_GLIBCXX_ASSERTIONS",
]
LEVEL = CHECKS if os.environ.get("HEDGEROW_CHECKED") else ["-O3"]  # `make checked` sets it
DIRECTIVES = {
    "language_level": 3,
    "auto_pickle": False,
    "binding": False,
    "boundscheck": False,
    "cdivision": True,
    "initializedcheck": False,
    "wraparound": False,
}

extensions = [
    Extension(
        f"hedgerow.core.{source.stem}",
        [source.as_posix()],
        include_dirs=[CORE.as_posix()],
        depends=[header.as_posix() for header in CORE.glob("*.h")],
        language="c++",
        extra_compile_args=FLAGS + LEVEL,
        extra_link_args=LEVEL,
    )
    for source in sorted(CORE.glob("*.pyx"))
]

if __name__ == "__main__":  # Cython's worker processes may import this file
    setup(
        packages=[*find_packages("engine"), *find_packages("service"), PROTO],
        package_dir={
            "hedgerow": "engine/hedgerow",
            "hedgerow_service": "service/hedgerow_service",
            PROTO: "proto/hedgerow/v1",
        },
        ext_modules=cythonize(
            extensions,
            build_dir="build",
            include_path=["engine"],
            compiler_directives=DIRECTIVES,
            nthreads=os.cpu_count(),
        ),
        options={"build_ext": {"parallel": os.cpu_count()}},
    )
