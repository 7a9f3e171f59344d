"""Builds the C core, and lists the packages. The metadata is in setup.cfg."""

import sys
from glob import glob

from setuptools import Extension, find_packages, setup
from setuptools.command.build_ext import build_ext
from setuptools.errors import CCompilerError, CompileError, ExecError, PlatformError


class BuildCore(build_ext):
    def run(self) -> None:
        try:
            super().run()
        except (CCompilerError, ExecError, PlatformError) as error:
            raise CompileError(
                f"hf-ext could not build its C core ({error}). It needs a C11 compiler and Python's headers: "
                "build-essential and python3-dev on Debian or Ubuntu, `xcode-select --install` on macOS, "
                "the Microsoft C++ Build Tools on Windows."
            ) from error


FLAGS = ["/std:c11"] if sys.platform == "win32" else ["-std=c11", "-O3", "-fvisibility=hidden"]
FLAGS += ["-fno-plt"] if sys.platform == "linux" else []
core = Extension(
    "hf_ext.core._core",
    sources=sorted(glob("hf_ext/core/**/*.c", recursive=True)),
    depends=sorted(glob("hf_ext/core/**/*.h", recursive=True)),
    include_dirs=["hf_ext/core"],
    define_macros=[("Py_LIMITED_API", "0x030B0000")],
    py_limited_api=True,
    extra_compile_args=FLAGS,
)
packages = [*find_packages(include=["hf_ext*"]), "hf_ext.templates"]
setup(packages=packages, ext_modules=[core], cmdclass={"build_ext": BuildCore})
