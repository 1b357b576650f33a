"""seed.py BUILD FOLDER: writes each fuzzer's first inputs into FOLDER/NAME, from what the tests build and do."""

import os
import shutil
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

build, corpus = (Path(argument).resolve() for argument in sys.argv[1:])
tests = Path(__file__).resolve().parents[1]
folders = {name: corpus / name for name in ("ptx", "image", "program", "cache", "dump")}
for folder in folders.values():
    folder.mkdir(parents=True, exist_ok=True)


def add(name, paths):
    for number, path in enumerate(paths):
        if path.stat().st_size < 1 << 17:
            shutil.copy(path, folders[name] / f"{number}-{path.name}")


with tempfile.TemporaryDirectory() as scratch:
    scratch = Path(scratch)
    variables = os.environ | {"CUDA_CACHE_PATH": str(scratch), "ZLUDA_BACKEND": "cpu"}

    def run(*command):
        subprocess.run(command, cwd=scratch, env=variables, capture_output=True)

    run(build / "libexec/zluda/zluda-conformance", "[write]")
    add("ptx", [path for path in scratch.glob("*.ptx") if path.stat().st_size < 1 << 13])
    add("image", [*(build / "tests/ptx").glob("*.fatbin"), *(build / "tests/ptx").glob("*.cubin")])
    for scene in "work", "missing", "crash":
        run(build / "bin/zluda", "run", "--dump", "dump", sys.executable, tests / "cli/client.py", scene)
    add("dump", scratch.glob("dump/*/calls.jsonl"))
    # A module this long has its index saved.
    (scratch / "long.ptx").write_text(".version 8.0 .target sm_80 .entry k() {}" + " " * 70000)
    load = "import ctypes as c; d = c.CDLL('libcuda.so.1'); p = c.c_void_p(); m = c.c_void_p(); d.cuInit(0);"
    load += "d.cuCtxCreate_v2(c.byref(p), 0, 0); d.cuModuleLoad(c.byref(m), b'long.ptx');"
    run(build / "bin/zluda", "run", sys.executable, "-c", load + "d.cuModuleGetFunction(c.byref(p), m, b'k')")
    add("cache", scratch.glob("zluda/*.entry"))

    (scratch / "small.c").write_text("__declspec(dllimport) int cuInit(int); int start(void) { return cuInit(0); }")
    (scratch / "nvcuda.def").write_text("LIBRARY nvcuda.dll\nEXPORTS\ncuInit\n")
    run("llvm-dlltool-22", "-m", "i386:x86-64", "-d", "nvcuda.def", "-l", "nvcuda.lib")
    run("clang-22", "--target=x86_64-windows-msvc", "-c", "small.c", "-o", "small.obj")
    run("lld-link-22", "/entry:start", "/subsystem:console", "small.obj", "nvcuda.lib")
    with zipfile.ZipFile(scratch / "small.whl", "w", zipfile.ZIP_DEFLATED) as wheel:
        wheel.write(build / "tests/ptx/zstd.fatbin", "kernels.fatbin")
    add("program", [*scratch.glob("small.[ew]*"), *(build / "tests/cli").glob("*.so"), build / "tests/ptx/zstd.fatbin"])
