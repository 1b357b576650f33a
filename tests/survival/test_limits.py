"""Input beyond the stated limits is refused at once, and the way that a file was saved does not matter."""

import struct

from harness import BUILD, SANITIZER, Case
from program import ADD, HEADER, Cuda, command_for

KERNEL = ".visible .entry k() {{ .reg .b32 %r; {} }}"
TOO_MUCH = {
    "at most 16777216 registers": KERNEL.format(".reg .b32 %x<2000000000>;"),
    "at most 1048576 variables": KERNEL.format(".local .b32 x<2000000000>;"),
    "nested more than 200 deep": KERNEL.format("mov.b32 %r, " + "(" * 100_000 + "1" + ")" * 100_000 + ";"),
    "nested too deeply": KERNEL.format("mov.b32 " + "{" * 100_000 + "%r" + "}" * 100_000 + ", 1;"),
    "blocks are nested more than": KERNEL.format("{" * 1_000_000 + "}" * 1_000_000),
    "too many operands": KERNEL.format("mov.b32 {" + "%r," * 1_000_000 + "%r}, 1;"),
    "limit of 1 TiB": ".global .b8 x[1000000][1000000][1000000];" + KERNEL.format(""),
    "and the limit is 32764": ".visible .entry k(.param .b8 p[1000000000]) { ret; }",
    "and the limit is 166912": KERNEL.format(".shared .b8 s[1000000000]; st.shared.b8 [s], 1;"),
    "local memory, and the limit is": KERNEL.format(".local .b8 s[100000000000]; st.volatile.local.b8 [s], 1;"),
}


def outcomes(texts):
    for text in texts:
        print(Cuda().outcome(text))


class Limits(Case):
    def refusal(self, content):
        """Under a cap of 2 GiB and 20 s of processor time."""
        (self.folder / "données ici").write_bytes(content)
        # A sanitizer reserves terabytes.
        caps = "-t 200" if SANITIZER else "-v 2097152 -t 20"
        capped = f'ulimit {caps}; exec "$0" compile "données ici" -o out'
        return self.zluda("-c", capped, BUILD / "bin/zluda", command="bash", status=1).stderr

    def test_each_is_refused_by_name(self):
        for words, body in TOO_MUCH.items():
            with self.subTest(words):
                self.assertIn(words, self.refusal((HEADER + body).encode()))

    def test_a_claimed_size_is_not_believed(self):
        size_field = 16 + 56
        for name in "lz4", "zstd":
            for claimed, words in (1 << 40, "limit of 2 GiB"), ((2 << 30) - 1, "damaged"):
                with self.subTest(name, claimed=claimed):
                    image = bytearray((BUILD / f"tests/ptx/{name}.fatbin").read_bytes())
                    struct.pack_into("<Q", image, size_field, claimed)
                    self.assertIn(words, self.refusal(image))

    def test_line_ends_spacing_and_comments_do_not_matter(self):
        text = HEADER + ADD
        texts = [
            text.replace("\n", "\r\n"),
            text.replace("\n", "\r"),
            "\ufeff" + text.rstrip(),
            text.replace(" ", "\t \t"),
            text.replace(";", " /* }; é\n */ ;\n\n"),
            HEADER.replace("\n", " ") + ADD.split("\n", 1)[1].replace("// its number", "").replace("\n", ""),
        ]
        self.assertEqual(self.zluda("run", *command_for(outcomes, texts)).stdout, "7\n" * len(texts))
