"""Builds the C core. The metadata is in setup.cfg."""

import sys
from glob import glob

from setuptools import Extension, setup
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
    "hf_ext.bpe._core",
    sources=sorted(glob("hf_ext/bpe/core/*.c")),
    depends=sorted(glob("hf_ext/bpe/core/*.h")),
    define_macros=[("Py_LIMITED_API", "0x030B0000")],
    py_limited_api=True,
    extra_compile_args=FLAGS,
)
setup(ext_modules=[core], cmdclass={"build_ext": BuildCore})
