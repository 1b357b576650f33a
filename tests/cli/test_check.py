import json
import shutil
import zipfile

from harness import BUILD, PROGRAMS, Case

EXOTIC = ".version 8.0\n.target sm_90a\n.address_size 64\n.entry exotic() { wgmma.fence.sync.aligned; }\n"


class Check(Case):
    def test_programs_that_run(self):
        output = self.zluda("check", PROGRAMS / "speaking", PROGRAMS / "linked", shutil.which("true")).stdout
        self.assertRegex(output, r"speaking: yes \(1 kernels.*\n.*linked: yes .*\n.*true: has no CUDA code")

    def test_each_reason_for_a_no(self):
        (self.folder / "exotic.ptx").write_text(EXOTIC)
        self.assertRegex(self.zluda("check", "exotic.ptx", status=1).stdout, "(?s)no .*wgmma.*exotic")
        self.assertIn(
            "no PTX, only machine code for sm_86", self.zluda("check", PROGRAMS / "machine-code-only", status=1).stdout
        )
        output = self.zluda("check", BUILD / "tests/cli/libasking.so", status=1).stdout
        self.assertIn("it may call cuMulticastCreate, which is not supported", output)
        self.assertIn("No such file", self.zluda("check", "absent", status=1).stderr)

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
