#!/usr/bin/env python3
"""Runs clang-tidy on the sources that have not passed before in their present form.

A source is known by its command, its text, the text of the project's headers that it includes, and the configuration.
"""

import hashlib
import json
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
TIDY = "clang-tidy-22"
INCLUDE = re.compile(rb'^\s*#\s*include\s+"([^"]+)"', re.MULTILINE)


@cache
def text_of(path: Path) -> bytes:
    return path.read_bytes()


def reached_files(source: Path, folders: list[Path]) -> list[Path]:
    found = [source]
    for path in found:
        for name in INCLUDE.findall(text_of(path)):
            candidates = (folder / os.fsdecode(name) for folder in [path.parent, *folders])
            header = next((candidate for candidate in candidates if candidate.is_file()), None)
            if header and header not in found:
                found.append(header)
    return found


def fingerprint(source: Path, command: str, version: bytes) -> str:
    digest = hashlib.sha256(version + text_of(ROOT / ".clang-tidy") + command.replace(str(ROOT), "").encode())
    for path in reached_files(source, [Path(folder) for folder in re.findall(r" -I(\S+)", command)]):
        digest.update(text_of(path))
    return digest.hexdigest()


def check(source: Path, build: Path, mark: Path) -> bool:
    result = subprocess.run([TIDY, "--quiet", "-p", build, source], capture_output=True, text=True, check=False)
    if result.returncode == 0:
        mark.touch()
    else:
        print(result.stdout or result.stderr, flush=True)
    return result.returncode == 0


def main() -> int:
    build, passed = Path(sys.argv[1]), Path(sys.argv[2])
    wanted = {ROOT / name for name in sys.argv[4:]}
    passed.mkdir(parents=True, exist_ok=True)
    version = subprocess.check_output([TIDY, "--version"])
    entries = json.loads((build / "compile_commands.json").read_text())
    commands = {Path(entry["file"]): entry["command"] for entry in entries if Path(entry["file"]) in wanted}
    marks = {source: passed / fingerprint(source, command, version) for source, command in commands.items()}
    pending = [source for source, mark in marks.items() if not mark.exists()]
    print(f"clang-tidy: {len(pending)} of {len(marks)} sources; the rest have passed before", flush=True)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = list(pool.map(lambda source: check(source, build, marks[source]), pending))
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
