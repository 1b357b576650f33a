import os

from harness import BUILD, PROGRAMS, Case


class Installed(Case):
    def setUp(self):
        super().setUp()
        self.zluda("--install", BUILD, "--prefix", self.folder / "first", command=os.environ["CMAKE"])
        self.prefix = (self.folder / "first").rename(self.folder / "moved to Zürich")

    def test_it_runs_a_program_wherever_it_is_and_shadows_nothing(self):
        expected = self.zluda("run", PROGRAMS / "speaking").stdout
        self.assertEqual(self.zluda("run", PROGRAMS / "speaking", command=self.prefix / "bin/zluda").stdout, expected)
        preload = {"LD_LIBRARY_PATH": str(self.prefix / "lib/zluda"), "LD_PRELOAD": "libcuda.so.1"}
        self.assertEqual(self.zluda(command=PROGRAMS / "speaking", **preload).stdout, expected)
        self.assertEqual(sorted(path.name for path in (self.prefix / "lib").iterdir()), ["zluda", "zluda-dump"])
        self.assertEqual(sorted(path.name for path in self.prefix.iterdir()), ["bin", "lib", "libexec", "share"])

    def test_the_manual_page_has_the_commands_and_their_options(self):
        page = (self.prefix / "share/man/man1/zluda.1").read_text()
        for words in ".SS zluda run", ".SS zluda cache", r"\-\-backend", "ZLUDA_CHECK":
            self.assertIn(words, page)

    def test_completion(self):
        def complete(*words):
            script = 'source "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _zluda; echo "${COMPREPLY[@]}"'
            completion = self.prefix / "share/bash-completion/completions/zluda"
            return self.zluda(
                "-c", script, completion, self.prefix / "bin/zluda", *words, command="bash"
            ).stdout.split()

        self.assertEqual(complete("inf"), ["info"])
        self.assertEqual(complete("run", "--back"), ["--backend"])
        self.assertEqual(complete("run", "--backend", ""), ["cpu", "hip", "ze"])
        self.assertIn("bash", complete("run", "--backend", "cpu", "--", "bas"))
