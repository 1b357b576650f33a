"""manual.py COMMAND TEMPLATE OUTPUT: writes the manual page, with the commands and options from the command's help."""

import re
import subprocess
import sys
from pathlib import Path

ENTRY = re.compile(r"^  (\S.*?)(?:  +|\s*\n {4,})(\S.*)$", re.MULTILINE)


def roff(text: str) -> str:
    return r"\&" + text.replace("\\", r"\e").replace("-", r"\-")


def main(command: str, template: str, output: str) -> None:
    def ask(*arguments: str) -> str:
        return subprocess.check_output([command, *arguments], text=True)

    lines = []
    for name, purpose in ENTRY.findall(ask("--help").partition("Subcommands:")[2]):
        lines += [f".SS zluda {name}", roff(purpose + ".")]
        for usage, meaning in ENTRY.findall(ask(name, "--help")):
            if not usage.startswith("-h,"):
                lines += [".TP", ".B " + roff(re.sub(r" (REQUIRED|Excludes:.*)", "", usage)), roff(meaning + ".")]
    page = Path(template).read_text(encoding="utf-8").replace("@VERSION@", ask("--version").strip())
    Path(output).write_text(page.replace("@COMMANDS@", "\n".join(lines)), encoding="utf-8")


if __name__ == "__main__":
    main(*sys.argv[1:])
