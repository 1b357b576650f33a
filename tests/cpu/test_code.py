"""What the CPU's code generator chooses, which results alone do not show."""

import unittest

from harness import BUILD, Case

MUSEUM = BUILD / "tests/conformance/museum.ptx"
KERNELS = BUILD / "tests/cpu/kernels.ptx"


class Code(Case):
    def compile(self, file, kernel, target="x86-64-v4", emit="llvm"):
        options = ["--kernel", kernel, "--block", "128", "--emit", emit, "--remarks", "-o", "-"]
        return self.zluda("compile", file, *options, ZLUDA_CPU_TARGET=target)

    def test_neighbouring_elements_are_moved_as_vectors(self):
        self.assertRegex(self.compile(KERNELS, "move_1_1_1").stdout, r"<32 x i8> @llvm\.masked\.load")

    def test_plain_barriers_need_no_scheduler(self):
        result = self.compile(MUSEUM, "exit_before_barrier")
        self.assertNotIn("scalar path", result.stderr)
        self.assertNotIn("zluda_cpu_barrier", result.stdout)

    def test_lock_free_loops_and_look_back_stay_on_the_vector_path(self):
        for kernel in ("compare_and_swap_loop", "look_back_scan", "virtual_calls"):
            self.assertNotIn("scalar path", self.compile(MUSEUM, kernel).stderr, kernel)

    def test_locks_in_a_warp_stay_on_the_vector_path(self):
        for kernel in ("spin_lock", "shared_ticket_lock", "relay_against_lane_order"):
            self.assertNotIn("scalar path", self.compile(MUSEUM, kernel).stderr, kernel)

    def test_a_wait_between_votes_stays_on_the_vector_path(self):
        self.assertNotIn("scalar path", self.compile(KERNELS, "wait_between_votes").stderr)

    def test_the_fields_of_a_record_need_no_gathers(self):
        self.assertNotRegex(self.compile(KERNELS, "pattern_words_7").stdout, "gather|scatter")

    def test_kernels_with_the_same_library_routine_link_together(self):
        kernels = ["--kernel", "byte_product", "--kernel", "second_byte_product"]
        self.assertIn(
            "second_byte_product", self.zluda("compile", KERNELS, *kernels, "--emit", "asm", "-o", "-").stdout
        )

    def test_the_scalar_path_is_explained(self):
        self.assertIn("a recursive function works together", self.compile(MUSEUM, "lock_in_recursion").stderr)

    def test_code_for_aarch64_uses_its_vector_registers(self):
        self.assertRegex(self.compile(KERNELS, "divide", "neoverse-n1", "asm").stdout, r"fdiv v\d+\.2d")

    def test_a_selection_on_aarch64_keeps_a_signalling_nan_apart(self):
        (self.folder / "in.ptx").write_text(""".version 8.0\n.target sm_80\n.address_size 64
            .entry clamp(.param .u64 cell) {
                .reg .f32 %f; .reg .b64 %d;
                ld.param.u64 %d, [cell]; ld.global.f32 %f, [%d]; cvt.sat.f32.f32 %f, %f; st.global.f32 [%d], %f; ret;
            }""")
        code = self.compile("in.ptx", "clamp", "neoverse-n1", "asm").stdout
        self.assertIn("fcsel", code)
        self.assertNotIn("fmaxnm", code)

    def test_an_unknown_processor_is_named(self):
        result = self.zluda("compile", KERNELS, "-o", "-", status=1, ZLUDA_CPU_TARGET="pentium9")
        self.assertIn("pentium9", result.stderr)


if __name__ == "__main__":
    unittest.main()
