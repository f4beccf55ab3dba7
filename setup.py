"""Compiles the loop. All else is in pyproject.toml."""

import runpy
import sys
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

BUILD_NAME = runpy.run_path("runtime/engine/compiled.py")["build_name"]()


class BuildLoop(build_ext):
    def get_ext_filename(self, fullname):
        return str(Path(*fullname.split(".")).with_name(BUILD_NAME))

    def run(self):
        for root in (self.build_lib, *["."] * bool(self.inplace)):
            for older in Path(root, "runtime", "engine").glob("loop-*"):
                if older.name.partition(".")[0] != BUILD_NAME.partition(".")[0]:
                    older.unlink()
        super().run()


# A fused multiply and add rounds otherwise than Python does.
flags = [] if sys.platform == "win32" else ["-g0", "-ffp-contract=off"]
(loop,) = cythonize(
    Extension("runtime.engine.loop", ["runtime/engine/loop.py"], extra_compile_args=flags),
    build_dir="build",
    force=True,
    # The annotations are for mypy. Every index stays checked, and none may be negative.
    compiler_directives={
        "annotation_typing": False,
        "boundscheck": True,
        "wraparound": False,
        "initializedcheck": False,
    },
)
loop.optional = True  # With no compiler, loop.py runs as it is.
setup(ext_modules=[loop], cmdclass={"build_ext": BuildLoop})
