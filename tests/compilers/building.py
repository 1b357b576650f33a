"""A program that compiles and links as it runs: building.py 12|13 SCENE [FILES...]. It writes out.cubin."""

import sys
from ctypes import CDLL, addressof, byref, c_char_p, c_size_t, c_void_p, create_string_buffer
from pathlib import Path

import nvidia

KERNEL = """extern "C" __device__ int triple(int); extern __device__ int table[4];
extern "C" __global__ void k(int* cell) { *cell = triple(*cell) + table[1]; }"""
FUNCTION = 'extern "C" __device__ int triple(int x) { return 3 * x; }'
TABLE = "__device__ int table[4] = {1, 2, 3, 4};"
INPUT_TYPES = {"CUBIN": 1, "PTX": 2, "LTOIR": 3, ".fatbin": 4, ".o": 5, ".a": 6}


def load(name):
    (path,) = Path(nvidia.__path__[0]).glob(f"*/lib/lib{name}.so.{sys.argv[1]}")
    # NVRTC opens this part of itself by name, which the loader may not find.
    for builtins in path.parent.glob(f"lib{name}-builtins.so.{sys.argv[1]}.*"):
        CDLL(builtins)
    return CDLL(path)


def call(library, name, *arguments):
    status = library[name](*arguments)
    assert status == 0, f"{name} gave {status}"


def options(*texts):
    return len(texts), (c_char_p * len(texts))(*[text.encode() for text in texts])


def fetch(library, name, handle):
    size = c_size_t()
    call(library, name.format("Size"), handle, byref(size))
    buffer = create_string_buffer(size.value)
    call(library, name.format(""), handle, buffer)
    return buffer.raw


def build(source, form, *more):
    nvrtc, program = load("nvrtc"), c_void_p()
    call(nvrtc, "nvrtcCreateProgram", byref(program), source.encode(), b"source.cu", 0, None, None)
    call(nvrtc, "nvrtcCompileProgram", program, *options("-arch=sm_80", *more, *["-dlto"] * (form == "LTOIR")))
    return fetch(nvrtc, f"nvrtcGet{form}{{}}", program)


def link(sources, files):
    linker, handle = load("nvJitLink"), c_void_p()
    suffix = f"_{sys.argv[1]}_0"
    with_lto = any(form == "LTOIR" for _, form in sources)
    call(linker, "__nvJitLinkCreate" + suffix, byref(handle), *options("-arch=sm_80", *["-lto"] * with_lto))
    for source, form in sources:
        data = source if isinstance(source, bytes) else build(source, form, "-rdc=true")
        call(linker, "__nvJitLinkAddData" + suffix, handle, INPUT_TYPES[form], data, c_size_t(len(data)), b"part")
    for file in map(Path, files):
        kind, data = INPUT_TYPES[file.suffix], file.read_bytes()
        if file.suffix == ".fatbin":
            call(linker, "__nvJitLinkAddData" + suffix, handle, kind, data, c_size_t(len(data)), b"part")
        else:
            call(linker, "__nvJitLinkAddFile" + suffix, handle, kind, bytes(file))
    call(linker, "__nvJitLinkComplete" + suffix, handle)
    cubin = fetch(linker, "__nvJitLinkGetLinkedCubin{}" + suffix, handle)
    call(linker, "__nvJitLinkDestroy" + suffix, byref(handle))
    return cubin


def run(cubin):
    cuda, context, module, kernel, cell = CDLL("libcuda.so.1"), c_void_p(), c_void_p(), c_void_p(), c_void_p()
    call(cuda, "cuInit", 0)
    call(cuda, "cuCtxCreate_v2", byref(context), 0, 0)
    call(cuda, "cuModuleLoadData", byref(module), cubin)
    call(cuda, "cuModuleGetFunction", byref(kernel), module, b"k")
    call(cuda, "cuMemAlloc_v2", byref(cell), c_size_t(4))
    call(cuda, "cuMemsetD32_v2", cell, 5, c_size_t(1))
    call(cuda, "cuLaunchKernel", kernel, 1, 1, 1, 1, 1, 1, 0, None, (c_void_p * 1)(addressof(cell)), None)
    result = create_string_buffer(4)
    call(cuda, "cuMemcpyDtoH_v2", result, cell, c_size_t(4))
    print(int.from_bytes(result.raw, "little"))


if __name__ == "__main__":
    scene, *files = sys.argv[2:]
    output = Path("out.cubin")
    if scene == "whole":
        output.write_bytes(build(FUNCTION + TABLE + KERNEL.partition("\n")[2], "CUBIN"))
    elif scene == "twice":
        weak = build(FUNCTION, "PTX", "-rdc=true").replace(b".visible", b".weak")
        output.write_bytes(link([(KERNEL, "PTX"), (TABLE, "PTX"), (weak, "PTX"), (weak, "PTX")], []))
    elif scene != "saved":
        # The scene names the form of each source. The function comes from the files if there are any.
        sources = [KERNEL, TABLE] if files else [KERNEL, TABLE, FUNCTION]
        output.write_bytes(link(list(zip(sources, scene.split(","), strict=True)), files))
    run(output.read_bytes())
