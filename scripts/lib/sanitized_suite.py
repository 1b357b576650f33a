"""sanitized_suite.py ORDINARY SANITIZED RUNTIME: writes the ordinary tests to SANITIZED/suite, aimed at that build."""

import json
import re
import subprocess
import sys
from pathlib import Path

# These reach neither the command nor a library, install the ordinary build, or replace the allocator.
LEFT_OUT = re.compile(
    r"ptx|ptx-coverage|api-coverage-page|amdgpu-interpreter|hip-backend|conformance-ptxas|intel-modules|fuzz-.*"
    r"|install|overhead.*"
)


def quoted(value: object) -> str:
    return f"[==[{';'.join(map(str, value)) if isinstance(value, list) else value}]==]"


def main(ordinary: str, sanitized: str, runtime: str) -> None:
    listing = subprocess.check_output(["ctest", "--test-dir", ordinary, "--show-only=json-v1"], text=True)
    listing = re.sub(re.escape(ordinary) + r"(?=/bin/|/lib/)", lambda _: sanitized, listing)
    lines = []
    for test in json.loads(listing)["tests"]:
        if LEFT_OUT.fullmatch(test["name"]):
            continue
        properties = {each["name"]: each["value"] for each in test["properties"]}
        variables = dict(entry.split("=", 1) for entry in properties["ENVIRONMENT"])
        variables |= {"ZLUDA_BUILD_DIR": sanitized, "ZLUDA_TEST_SANITIZER": runtime}
        variables["LD_PRELOAD"] = f"{runtime} {variables.get('LD_PRELOAD', '')}".strip()
        properties["ENVIRONMENT"] = [f"{name}={value}" for name, value in variables.items()]
        properties["TIMEOUT"] *= 4
        settings = " ".join(f"{name} {quoted(value)}" for name, value in properties.items())
        command = test.get("command", ["its-program-is-not-built"])
        lines.append(f"add_test({test['name']} {' '.join(map(quoted, command))})")
        lines.append(f"set_tests_properties({test['name']} PROPERTIES {settings})")
    folder = Path(sanitized, "suite")
    folder.mkdir(exist_ok=True)
    (folder / "CTestTestfile.cmake").write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
