"""check_modules.py FOLDER [EVERY]: has other tools read the SPIR-V modules in a folder.

spirv-val and SPIRV-LLVM-Translator read all of them. Intel's GPU compiler, which is slow, gets one in EVERY.
"""

import os
import struct
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

CAPABILITY_FLOAT64 = struct.pack("<II", 2 << 16 | 17, 10)
OPTIONS = "-ze-opt-greater-than-4GB-buffer-required -ze-fp32-correctly-rounded-divide-sqrt"


def problems_with(module, compiles):
    commands = [["spirv-val", module], ["llvm-spirv-15", "-r", module, "-o", "read.bc"]]
    if compiles:
        ocloc = ["ocloc", "compile", "-q", "-spirv_input", "-file", module, "-options", OPTIONS, "-device"]
        commands.append([*ocloc, "pvc"])
        # Arc has no doubles. It gets the modules that the driver makes for such a GPU.
        if CAPABILITY_FLOAT64 not in module.read_bytes()[:256]:
            commands.append([*ocloc, "acm-g10"])
    problems = []
    with tempfile.TemporaryDirectory() as scratch:
        for command in commands:
            result = subprocess.run(command, cwd=scratch, capture_output=True, text=True, errors="replace")
            if result.returncode:
                problems.append(f"{module.name}: {command[0]} {command[-1]}: {(result.stdout + result.stderr)[:300]}")
    return problems


modules = sorted(Path(sys.argv[1]).resolve().glob("*.spv"))
every = int(sys.argv[2]) if len(sys.argv) > 2 else 1
with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
    found = pool.map(lambda numbered: problems_with(numbered[1], numbered[0] % every == 0), enumerate(modules))
    all_problems = [problem for problems in found for problem in problems]
print(*all_problems, f"{len(modules)} modules, {len(all_problems)} problems", sep="\n")
sys.exit(1 if all_problems or not modules else 0)
