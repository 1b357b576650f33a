import json
import shutil
import struct
import zipfile

from harness import BUILD, PROGRAMS, Case

EXOTIC = ".version 8.0\n.target sm_90a\n.address_size 64\n.entry exotic() { wgmma.fence.sync.aligned; }\n"


def windows_program(imports, delayed, data=b""):
    """A 64-bit PE file of one section. `imports` and `delayed` are each a library and a function."""
    section = bytearray(0x80)

    def place(piece):
        section.extend(piece + bytes(-len(piece) % 8))
        return 0x1000 + len(section) - len(piece) - (-len(piece) % 8)

    def entry(library, function):
        by_name, by_number = place(b"\0\0" + function.encode() + b"\0"), 1 << 63 | 5
        return place(library.encode() + b"\0"), place(struct.pack("<3Q", by_number, by_name, 0))

    name, functions = entry(*imports)
    struct.pack_into("<5I", section, 0, functions, 0, 0, name, functions)
    name, functions = entry(*delayed)
    struct.pack_into("<5I", section, 0x40, 1, name, 0, 0, functions)
    place(data)
    header = bytearray(0x200)
    struct.pack_into("<2s58xI4sHH12xH2xH", header, 0, b"MZ", 0x40, b"PE", 0x8664, 1, 240, 0x20B)
    struct.pack_into("<I8xI92xI", header, 0x58 + 108, 16, 0x1000, 0x1040)
    struct.pack_into("<8s4I", header, 0x58 + 240, b".rdata", len(section), 0x1000, len(section), len(header))
    return bytes(header + section)


class Check(Case):
    def test_programs_that_run(self):
        output = self.zluda("check", PROGRAMS / "speaking", PROGRAMS / "linked", shutil.which("true")).stdout
        self.assertRegex(output, r"speaking: yes \(1 kernel in.*\n.*linked: yes .*\n.*true: has no CUDA code")

    def test_each_reason_for_a_no(self):
        (self.folder / "exotic.ptx").write_text(EXOTIC)
        self.assertRegex(self.zluda("check", "exotic.ptx", status=1).stdout, "(?s)no .*wgmma.*exotic")
        self.assertIn(
            "no PTX, only machine code for sm_86", self.zluda("check", PROGRAMS / "machine-code-only", status=1).stdout
        )
        output = self.zluda("check", BUILD / "tests/cli/libasking.so", status=1).stdout
        self.assertIn("it may call cuMulticastCreate, which is not supported", output)
        self.assertIn("No such file", self.zluda("check", "absent", status=1).stderr)

    def test_a_file_that_cannot_be_opened_leaves_the_other_answers(self):
        files = (PROGRAMS / "speaking", "/dev/null", "absent", PROGRAMS / "linked")
        result = self.zluda("check", *files, status=1)
        self.assertRegex(result.stdout, r"speaking: yes .*\n.*linked: yes ")
        self.assertRegex(result.stderr, r"/dev/null.*\n.*absent: No such file")
        answer = json.loads(self.zluda("check", "--json", *files, status=1).stdout)
        self.assertEqual([entry["runs"] for entry in answer["files"]], [True, False, False, True])

    def test_ptx_is_known_by_its_text_and_a_torn_fat_binary_is_refused(self):
        (self.folder / "KERNEL.TXT").write_bytes(("\ufeff/* a */ // b\n" + EXOTIC).replace("\n", "\r\n").encode())
        self.assertRegex(self.zluda("check", "KERNEL.TXT", status=1).stdout, "(?s)no .*wgmma")
        (self.folder / "cut.ptx").write_text(EXOTIC.replace(".entry", "\0.entry"))
        self.assertIn("a zero byte at offset 45", self.zluda("check", "cut.ptx", status=1).stdout)
        (self.folder / "torn.fatbin").write_bytes((PROGRAMS / "old_runtime.fatbin").read_bytes()[:200])
        self.assertIn("cannot be read: the image ends early", self.zluda("check", "torn.fatbin", status=1).stdout)

    def test_windows_programs(self):
        program, kernels = self.folder / "program.exe", (PROGRAMS / "old_runtime.fatbin").read_bytes()
        program.write_bytes(windows_program(("NVCUDA.dll", "cuInit"), ("USER32.dll", "SetTimer"), kernels))
        self.assertIn("yes (1 kernel in", self.zluda("check", program).stdout)
        program.write_bytes(windows_program(("nvcuda.dll", "cuD3D11GetDevice"), ("nvcuda.dll", "cuMulticastCreate")))
        output = self.zluda("check", program, status=1).stdout
        self.assertRegex(output, r"it needs cuD3D11GetDevice.*\n.*it may call cuMulticastCreate")
        program.write_bytes(windows_program(("nvinfer_10.dll", "createInferRuntime"), ("USER32.dll", "SetTimer")))
        self.assertIn("it needs nvinfer_10.dll", self.zluda("check", program, status=1).stdout)
        program.write_bytes(program.read_bytes()[:-30])
        self.assertIn("the file ends early", self.zluda("check", program, status=1).stdout)

    def test_a_function_of_a_later_driver_is_told_from_another_librarys(self):
        program = self.folder / "a.exe"
        program.write_bytes(windows_program(("nvcuda.dll", "cuMemUnheardOf"), ("USER32.dll", "SetTimer")))
        self.assertIn("cuMemUnheardOf, which is not exported\n", self.zluda("check", program, status=1).stdout)
        program.write_bytes(windows_program(("nvcuda.dll", "cuInit"), ("cufile.dll", "cuFileRead")))
        self.assertIn("a.exe: yes", self.zluda("check", program).stdout)

    def test_libraries_that_we_replace_count_by_their_functions(self):
        def answer(library, function, status):
            (self.folder / "a.exe").write_bytes(windows_program((library, function), ("USER32.dll", "SetTimer")))
            return self.zluda("check", "a.exe", status=status).stdout

        self.assertIn("a.exe: yes", answer("cublas64_13.dll", "cublasSgemm_v2", 0))
        self.assertIn("it needs cublas64_11.dll", answer("cublas64_11.dll", "cublasSgemm_v2", 1))
        self.assertIn("cublasUnheardOf, which is not exported", answer("cublas64_12.dll", "cublasUnheardOf", 1))
        self.assertIn("it may call cublasXtSetCpuRatio", answer("cublas64_12.dll", "cublasXtSetCpuRatio", 1))
        for name, status in (("libcublasLt.so.13.1.0", 0), ("libcudnn_ops.so.9", 0), ("libcudnn.so.8", 1)):
            shutil.copy(PROGRAMS / "machine-code-only", self.folder / name)
            self.assertEqual("ours takes its place" in self.zluda("check", name, status=status).stdout, status == 0)

    def test_wheels_and_folders_are_searched(self):
        (self.folder / "tree/deep").mkdir(parents=True)
        shutil.copy(PROGRAMS / "speaking", self.folder / "tree/deep/libspeaking.so.1")
        with zipfile.ZipFile(self.folder / "tree/package.whl", "w", zipfile.ZIP_DEFLATED) as wheel:
            wheel.write(PROGRAMS / "machine-code-only", "package/native.so")
            wheel.writestr("package/kernel.ptx", EXOTIC, zipfile.ZIP_STORED)
            wheel.writestr("package/__init__.py", "")
        (self.folder / "tree/torn.whl").write_bytes((self.folder / "tree/package.whl").read_bytes()[:5000])
        answer = json.loads(self.zluda("check", "--json", "tree", status=1).stdout)
        self.assertEqual(
            {entry["file"]: entry["runs"] for entry in answer["files"]},
            {
                "tree/deep/libspeaking.so.1": True,
                "tree/package.whl/package/native.so": False,
                "tree/package.whl/package/kernel.ptx": False,
                "tree/torn.whl": False,
            },
        )
