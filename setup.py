"""Compiles the loop. All else is in pyproject.toml."""

import runpy
import sys
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

BUILD_NAME = runpy.run_path("runtime/engine/compiled.py")["build_name"]()
DIRECTIVES = {
    "annotation_typing": False,  # The annotations are for mypy.
    "boundscheck": True,  # This also covers a buffer that was never set, which has no length.
    "initializedcheck": False,
    "wraparound": False,
}
LOOP = Extension(
    "runtime.engine.loop",
    ["runtime/engine/loop.py"],
    # A fused multiply and add rounds otherwise than Python does.
    extra_compile_args=[] if sys.platform == "win32" else ["-g0", "-ffp-contract=off"],
    optional=True,  # With no compiler, loop.py runs as it is.
)


class BuildLoop(build_ext):
    def get_ext_filename(self, fullname):
        return str(Path(*fullname.split(".")).with_name(BUILD_NAME))

    def run(self):
        for root in (self.build_lib, *["."] * bool(self.inplace)):
            for older in Path(root, "runtime", "engine").glob("loop-*"):
                if older.stem.partition(".")[0] != BUILD_NAME.partition(".")[0]:
                    older.unlink()
        super().run()

    def build_extension(self, ext):
        (in_c,) = cythonize(ext, build_dir="build", force=True, compiler_directives=DIRECTIVES)
        ext.sources = in_c.sources
        super().build_extension(ext)


setup(ext_modules=[LOOP], cmdclass={"build_ext": BuildLoop})
