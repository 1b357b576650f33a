"""seed.py BUILD FOLDER: writes each fuzzer's first inputs into FOLDER/NAME, and its words into FOLDER/NAME.words.

They come from what the tests build and do.
"""

import os
import re
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

BUILD, CORPUS = (Path(argument).resolve() for argument in sys.argv[1:])
ROOT = Path(__file__).resolve().parents[2]
IMAGES = BUILD / "tests/ptx"
LOAD_AND_LINK = """
import sys, pathlib, ctypes as c
d, p, link, size = c.CDLL("libcuda.so.1"), c.c_void_p(), c.c_void_p(), c.c_size_t()
d.cuInit(0), d.cuCtxCreate_v2(c.byref(p), 0, 0), d.cuModuleLoad(c.byref(p), sys.argv[1].encode())
d.cuModuleGetFunctionCount(c.byref(size), p)
d.cuLinkCreate_v2(0, None, None, c.byref(link))
d.cuLinkAddFile_v2(link, int(sys.argv[2]), sys.argv[1].encode(), 0, None, None)
if d.cuLinkComplete(link, c.byref(p), c.byref(size)) == 0:
    pathlib.Path("linked").write_bytes(c.string_at(p, size.value))
"""


def add(name, *inputs):
    folder = CORPUS / name
    folder.mkdir(parents=True, exist_ok=True)
    for content in inputs:
        content = content.read_bytes() if isinstance(content, Path) else content
        (folder / f"seed-{len(os.listdir(folder))}").write_bytes(content)


def write_words(name, words):
    lines = sorted({'"' + "".join(f"\\x{byte:02x}" for byte in word) + '"\n' for word in words if len(word) < 64})
    (CORPUS / f"{name}.words").write_text("".join(lines))


def run(*command, cache="cache"):
    variables = os.environ | {"CUDA_CACHE_PATH": str(Path.cwd() / cache), "ZLUDA_BACKEND": "cpu"}
    subprocess.run(command, env=variables, capture_output=True)


def python(*arguments, options=(), cache="cache"):
    run(BUILD / "bin/zluda", "run", *options, "--", sys.executable, *arguments, cache=cache)


def seed_ptx():
    run(BUILD / "libexec/zluda/zluda-conformance", "[write]")
    texts = sorted((path.read_bytes() for path in Path().glob("*.ptx")), key=len)
    add("ptx", *(text for text in texts if len(text) < 1 << 13), ROOT / "tests/fuzz/directives.ptx")
    sources = b" ".join(path.read_bytes() for path in (ROOT / "ptx").glob("[si]*/*.cpp"))
    quoted = b" ".join(re.findall(rb'"([^"\n]*)"', sources))
    write_words("ptx", re.findall(rb"[.%]\w[\w:]*", quoted + b" ".join(texts)[:1_000_000]) + quoted.split())


def seed_images():
    add("image", *IMAGES.glob("*.fatbin"), *IMAGES.glob("*.cubin"))
    for name, kind in ("lz4.fatbin", "2"), ("lineinfo.fatbin", "2"), ("lineinfo.cubin", "0"):
        python("-c", LOAD_AND_LINK, IMAGES / name, kind)
        add("image", Path("linked"))


def seed_dumps():
    for scene in "work", "missing", "graph", "crash":
        options = ["--dump", "dump", "--capture", "advance", "--time-kernels"]
        python(ROOT / "tests/cli/client.py", scene, options=options)
    files = [*Path("dump").glob("*/calls.jsonl"), *Path("dump").glob("*/*/launch.json")]
    texts = [re.sub(rb"[0-9a-f]{32}\.ptx", b"0" * 32 + b".ptx", path.read_bytes().rstrip(b"\0")) for path in files]
    add("dump", *texts)
    sources = b" ".join(path.read_bytes() for path in (ROOT / "dumper/tools").glob("*.cpp"))
    write_words("dump", [*re.findall(rb'"\w+"', sources + b" ".join(texts)), b"null", b"1e99", b"-1", b"[]", b"{}"])


def seed_cache():
    python(ROOT / "tests/cli/client.py", "work", options=["--debug"])
    add("cache", *Path("cache/zluda").glob("*.entry"))
    # A module this long has its index saved.
    text = (ROOT / "tests/fuzz/directives.ptx").read_bytes()
    Path("long.ptx").write_bytes(text + b" " * 70000)
    python("-c", LOAD_AND_LINK, "long.ptx", "1", cache="indexes")
    add("cache", *(entry.read_bytes() + b"//text\n" + text for entry in Path("indexes/zluda").glob("*.entry")))


def seed_programs():
    fatbin = IMAGES / "zstd.fatbin"
    Path("small.c").write_text(
        f'__attribute__((section(".nv_fatbin"), aligned(8))) const unsigned char code[] = {{\n#embed "{fatbin}"\n}};'
        "int cuInit(int); int start(void) { return cuInit(code[0]); }"
    )
    Path("nvcuda.def").write_text("LIBRARY nvcuda.dll\nEXPORTS\ncuInit\n")
    run("llvm-dlltool-22", "-m", "i386:x86-64", "-d", "nvcuda.def", "-l", "nvcuda.lib")
    run("clang-22", "--target=x86_64-windows-msvc", "-c", "small.c", "-o", "small.obj")
    run("lld-link-22", "/entry:start", "/subsystem:console", "small.obj", "nvcuda.lib")
    run("clang-22", "-fPIC", "-c", "small.c")
    run("clang-22", "-shared", "-nostdlib", "-fuse-ld=lld", "small.o", "-lm", "-o", "small.so")
    run("llvm-ar-22", "r", "small.a", "small.o")
    for name, method in ("stored.whl", zipfile.ZIP_STORED), ("deflated.whl", zipfile.ZIP_DEFLATED):
        with zipfile.ZipFile(name, "w", method) as wheel:
            wheel.write("small.so")
    add("program", fatbin, *Path().glob("*.whl"), *(Path(f"small.{kind}") for kind in ("exe", "o", "so", "a")))


with tempfile.TemporaryDirectory() as scratch:
    os.chdir(scratch)
    for seed in seed_ptx, seed_images, seed_dumps, seed_cache, seed_programs:
        seed()
