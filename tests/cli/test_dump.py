import json
import shutil
import signal
import struct
import sys
import tarfile
from pathlib import Path

from harness import LIBRARIES, PROGRAMS, RUN_ON, SANITIZER, ZLUDA, Case

CLIENT = (sys.executable, Path(__file__).with_name("client.py"))


class DumpCase(Case):
    def dump(self, *arguments, **options):
        return self.zluda("run", "--dump", "dump", *arguments, **options)

    def only(self, pattern):
        (path,) = self.folder.glob(pattern)
        return path


class Logs(DumpCase):
    def test_a_program_on_the_runtime_is_logged_and_undisturbed(self):
        result = self.dump("--time-kernels", PROGRAMS / "speaking")
        self.assertIn("after: cudaSuccess cudaSuccess", result.stdout)
        self.assertRegex(result.stderr, r"(?s)No call failed.* 1 +\d+\.\d+  _Z5speaki")
        text = self.only("dump/*/calls.txt").read_text()
        self.assertRegex(text, r"cuLaunchKernel\(f=0x\w+, kernel_name=_Z5speaki, .*blockDimX=40, .* -> CUDA_SUCCESS")
        self.assertRegex(text, r"attrib=CU_DEVICE_ATTRIBUTE_WARP_SIZE, dev=0\) -> CUDA_SUCCESS, pi=32 ")
        self.assertIn("table.answer_startup_check(version=13002)", text)
        records = [json.loads(line) for line in self.only("dump/*/calls.jsonl").read_text().splitlines()]
        self.assertEqual(records[0]["format"], 1)
        self.assertEqual({r["call"] for r in records if "call" in r}, {r["return"] for r in records if "return" in r})
        self.assertIn(
            "_Z5speaki", {event["name"] for event in json.loads(self.only("dump/*/timeline.json").read_text())}
        )
        self.assertIn(".entry _Z5speaki", self.only("dump/modules/*").read_text())

    def test_a_missing_function_and_a_missing_instruction_are_named(self):
        summary = self.dump(*CLIENT, "missing").stderr
        self.assertIn("3 x cuMulticastCreate is not supported: multicast needs", summary)
        self.assertRegex(summary, r"1 x PTX cannot be translated: .*wgmma.*exotic")
        self.assertIn("First error: cuMulticastCreate gave CUDA_ERROR_NOT_SUPPORTED", summary)
        self.assertRegex(self.only("dump/*/failed-kernel-1.txt").read_text(), r"(?s)exotic.*wgmma.*PTX: modules/")
        self.assertIn("There is no neutral IR", self.only("dump/*/failed-kernel-1.txt").read_text())
        saved = self.only("dump/*/failed-kernel-1.ptx").read_text()
        self.assertTrue("wgmma.fence" in saved and "advance" not in saved, saved)
        self.assertIn(r'name=no "such"\x1b\xff )', self.only("dump/*/calls.txt").read_text())

    def test_a_kernel_that_fails_in_a_graph_is_saved(self):
        self.assertRegex(self.dump(*CLIENT, "graph").stderr, r"1 x PTX cannot be translated: .*wgmma.*exotic")
        self.assertIn("wgmma.fence", self.only("dump/*/failed-kernel-1.ptx").read_text())

    def test_a_kernel_that_a_back_end_refused_is_saved_with_its_ir(self):
        self.dump(*CLIENT, "missing")
        log = self.only("dump/*/calls.jsonl")
        log.write_text(log.read_text().replace("exotic", "advance"))
        self.zluda("summary", "dump")
        self.assertRegex(self.only("dump/*/failed-kernel-1.ll").read_text(), r"(?s)define .*fadd")

    def test_a_program_without_ptx_is_named(self):
        summary = self.dump(PROGRAMS / "machine-code-only", status=1).stderr
        self.assertRegex(summary, r"\d x .*machine-code-only has no PTX.*code=compute_80")

    def test_a_crash_leaves_its_call_behind(self):
        summary = self.dump(*CLIENT, "crash", status=-signal.SIGSEGV).stderr
        self.assertIn("The process ended inside cuDeviceGetName(name=0x8, len=100, dev=0)", summary)

    def test_a_log_that_an_editor_has_saved_gives_the_same_summary(self):
        self.dump(*CLIENT, "work")
        log, summary = self.only("dump/*/calls.jsonl"), self.zluda("summary", "dump").stdout
        text = log.read_bytes()
        for saved in (text.rstrip(), text + b"\n \n", b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n")):
            log.write_bytes(saved)
            self.assertEqual(self.zluda("summary", "dump").stdout, summary)

    def test_a_long_name_is_logged_whole(self):
        self.dump(sys.executable, "-c", "import ctypes; ctypes.CDLL('libcuda.so.1').cuModuleLoad(0, b'x\\t' * 5000)")
        records = map(json.loads, self.only("dump/*/calls.jsonl").read_text().splitlines())
        self.assertEqual([r["arguments"]["fname"] for r in records if "call" in r], ["x\t" * 5000])

    def test_brackets_in_a_name_are_text_and_a_deep_record_is_damage(self):
        code = "import ctypes; ctypes.CDLL('libcuda.so.1').cuModuleLoad(0, b'[{' * 3000)"
        self.assertIn("First error: cuModuleLoad", self.dump(sys.executable, "-c", code).stderr)
        with self.only("dump/*/calls.jsonl").open("a") as log:
            log.write("[" * 100_000 + "]" * 100_000 + "\n")
        self.assertIn("a record is too deep", self.zluda("summary", "dump", status=1).stderr)

    def test_a_preloaded_driver_is_dumped(self):
        result = self.dump(PROGRAMS / "speaking", LD_PRELOAD=str(LIBRARIES.resolve() / "libcuda.so.1"))
        self.assertRegex(result.stderr, r"(?s)1 kernel,.*No call failed")

    def test_a_process_with_no_room_for_a_log_leaves_the_others_summaries(self):
        script = '"$@" missing; ulimit -f 100; "$1" -c "import ctypes; ctypes.CDLL(\'libcuda.so.1\').cuInit(0)"'
        summary = self.dump("bash", "-c", script, "-", *CLIENT).stderr
        self.assertIn("3 x cuMulticastCreate", summary)
        self.assertIn("none of its log could be written", summary)
        self.assertEqual(summary.count("goes on without its dump"), 1)
        self.zluda("report", "dump")

    def test_each_process_has_its_own_log(self):
        summary = self.dump(*CLIENT, "fork").stderr
        self.assertEqual(len(list(self.folder.glob("dump/process-*/calls.txt"))), 2)
        self.assertIn("1 call,", summary)

    def test_it_works_without_the_command(self):
        preload = f"LD_PRELOAD={SANITIZER} {LIBRARIES}-dump/libcuda.so.1"
        result = self.zluda(preload, PROGRAMS / "speaking", command="env", ZLUDA_DUMP="here")
        self.assertRegex(result.stderr, r"(?s)1 kernel,.*No call failed.*here/process-")

    def test_the_program_goes_on_where_the_dump_cannot_be_written(self):
        (self.folder / "dump").write_text("a file")
        result = self.dump(*CLIENT, "work")
        self.assertEqual((result.stdout, result.stderr.count("goes on without its dump")), ("done\n", 1))
        (self.folder / "dump").unlink()
        result = self.dump("bash", "-c", 'ulimit -f 2048; exec "$@"', "-", *CLIENT, "long")
        self.assertEqual((result.stdout, result.stderr.count("goes on without its dump")), ("done\n", 1))
        self.assertIn("later calls are missing", result.stderr)
        self.assertNotIn("ended inside", result.stderr)


class Replay(DumpCase):
    def setUp(self):
        super().setUp()
        self.assertIn("2 captured launches", self.dump("--capture", "adv*ce", *CLIENT, "work").stderr)
        self.launch = max(self.folder.glob("dump/*/launch-*"), key=lambda path: int(path.name.split("-")[1]))

    def test_pointers_inside_memory_are_followed_and_a_difference_is_located(self):
        self.assertEqual(self.zluda("replay", "dump").stdout, "2 launches gave the same results.\n")
        floats = self.launch / "after-2.bin"
        self.assertEqual(floats.read_bytes(), struct.pack("8f", *[2] * 8))
        floats.write_bytes(floats.read_bytes()[:20] + b"\x01" + floats.read_bytes()[21:])
        difference = f"{self.launch.name}, kernel advance: buffer 2 differs at offset 20: the byte is 0x00, not 0x01"
        self.assertIn(difference, self.zluda("replay", "dump", status=1).stdout)
        self.zluda("replay", "dump", "--tolerance", "1e-6")
        self.zluda("replay", "dump", "--tolerance", "1e-9", status=1)
        self.zluda("replay", "dump", "--compare", "cpu")

    def test_a_tolerance_does_not_take_negative_integers_for_nans(self):
        self.zluda("run", "--dump", "integers", "--capture", "idle", *CLIENT, "negative")
        ones = struct.pack("4i", *[-1] * 4)
        (results,) = (path for path in self.folder.glob("integers/*/*/after-*") if path.read_bytes() == ones)
        results.write_bytes(struct.pack("4i", -1, -2, -1, -1))
        self.assertIn("at offset 4", self.zluda("replay", "integers", "--tolerance", "1e-3", status=1).stdout)

    def test_a_lost_result_is_not_taken_for_a_failed_launch(self):
        (self.launch / "after-0.bin").unlink()
        self.assertIn("after-0.bin is damaged: it is missing", self.zluda("replay", "dump", status=1).stderr)

    def test_memory_is_recorded_only_on_request_and_within_the_limit(self):
        self.zluda("run", "--dump", "plain", *CLIENT, "work")
        self.assertIn("no captured launch", self.zluda("replay", "plain", status=1).stderr)
        summary = self.zluda(
            "run", "--dump", "small", "--capture", "adv", "--capture-limit", "150", *CLIENT, "work"
        ).stderr
        self.assertRegex(summary, r"(?s)1 captured launch\n.*1 x a launch was not captured: .*150 bytes")
        self.assertIn("need --dump", self.zluda("run", "--capture", "adv", "true", status=1).stderr)

    def test_damage_is_refused_with_its_cause(self):
        description = self.launch / "launch.json"
        original = json.loads(description.read_text())
        for change, cause in (
            ({"format": 2}, "has format 2"),
            ({"units": ["../../outside.ptx"]}, "is not the name of a unit"),
            ({"grid": "wide"}, "launch.json is damaged"),
            ({"buffers": [{"address": "0x1000", "bytes": 1 << 60}]}, "before-0.bin is damaged: it should have"),
        ):
            description.write_text(json.dumps(original | change))
            self.assertIn(cause, self.zluda("replay", "dump", status=1).stderr)
        description.write_text(json.dumps(original | {"kernel": "other"}))
        self.assertIn("the module has no kernel other", self.zluda("replay", "dump", status=1).stdout)
        description.write_text(json.dumps(original))
        (self.launch / "before-0.bin").rename(self.folder / "outside")
        (self.launch / "before-0.bin").symlink_to(self.folder / "outside")
        self.assertIn("not a regular file", self.zluda("replay", "dump", status=1).stderr)

        text = self.only("dump/*/calls.txt")
        text.unlink()
        text.symlink_to(self.folder / "outside")
        self.zluda("summary", "dump")
        self.assertEqual((self.folder / "outside").stat().st_size, 4)
        with self.only("dump/*/calls.jsonl").open("a") as log:
            log.write('{"call": 1}\n')
        self.assertRegex(self.zluda("summary", "dump", status=1).stderr, r"calls.jsonl is damaged: line \d+")
        self.assertIn("is not a dump", self.zluda("summary", ".", status=1).stderr)

    def test_a_report_leaves_out_home_paths_and_memory(self):
        def contents(*options):
            listing = self.zluda("report", "dump", "-o", "r.tgz", *options, HOME=str(self.folder.resolve())).stdout
            self.assertIn("system.txt", listing)
            with tarfile.open(self.folder / "r.tgz") as archive:
                return {m.name: archive.extractfile(m).read() for m in archive if m.isfile()}

        files = contents()
        self.assertIn(b"CPU device", files["zluda-report/system.txt"])
        self.assertIn(b"The log is ~/dump/", b"".join(files.values()))
        self.assertNotIn(bytes(self.folder.resolve()), b"".join(files.values()))
        self.assertFalse(any(name.endswith(".bin") for name in files))
        for name, data in contents("--with-memory").items():
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / name).write_bytes(data)
        self.assertIn("2 launches gave the same", self.zluda("replay", "zluda-report").stdout)


class OtherDevices(DumpCase):
    def test_a_capture_from_the_cpu_replays_on_gpus_without_its_program(self):
        program = Path(shutil.copy(PROGRAMS / "captured", self.folder))
        self.assertIn("1 captured launch\n", self.dump("--capture", "gather", program).stderr)
        program.unlink()

        def replay(device, *options, status=0):
            return self.zluda(device, ZLUDA, "replay", "dump", *options, command=RUN_ON, status=status).stdout

        for device in ("gfx1100", "intel"):
            self.assertEqual(replay(device), "1 launch gave the same results.\n")
        sums = struct.pack("64i", *[100 * (3 * i + 10 * (63 - i)) + 7 for i in range(64)])
        (results,) = (path for path in self.folder.glob("dump/*/*/after-*") if path.read_bytes() == sums)
        results.write_bytes(sums[:131] + b"\x01" + sums[132:])
        difference = f"buffer {results.stem.removeprefix('after-')} differs at offset 131: the byte is 0x00, not 0x01"
        for device in ("gfx1100", "intel"):
            self.assertRegex(replay(device, status=1), rf"{results.parent.name}, kernel \w*gather\w*: {difference}")
            replay(device, "--compare", "cpu")
