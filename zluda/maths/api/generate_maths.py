"""Writes a maths library's exports: generate_maths.py LIBRARY INCLUDE_FOLDER OUTPUT_FOLDER."""

import json
import sys
from collections import defaultdict
from pathlib import Path

from maths_description import Function, Library, Parameter, describe, erased

NOTICE = "// Written by zluda/maths/api/generate_maths.py.\n"
EXPORT = 'extern "C" __attribute__((visibility("default")))'

DECLARATIONS = """\
#pragma once

#include "{header}"

/// One that returns nothing throws where its export returns an error.
namespace zluda::maths::api {{
{declarations}
}}
"""

EXPORTS = """\
#include "generated/{name}_api.h"

using namespace zluda::maths;

{definitions}
const char* zluda::maths::status_name(int status) {{
{names}
    return "an unknown status";
}}
"""

CHECKED = """\
{export} {function.result} {function.name}({function.signature}) {{
    Call call("{function.name}", {{{logged}}});
    try {{
        {body};
        return {function.result}(call.succeed());
    }} catch (...) {{
        return {function.result}(call.fail());
    }}
}}
"""

PLAIN = "{export} {function.result} {function.name}({function.signature}) {{ {body}; }}\n"

# Without NVIDIA's declarations, since no argument is looked at.
REFUSALS = """\
#include "zluda/maths/core/call.h"

{definitions}
"""
REFUSAL = '{export} int {function.name}() {{ return zluda::maths::Call("{function.name}", {{}}).refuse({reason}); }}\n'


def forwarded_to_successor(old: Function, new: Function) -> str:
    """The older API has no handle, names its options by letters, and takes and returns scalars by value."""
    given = old.parameters + (old.parameters[-2:] if old.name.endswith("trmm") else [])
    arguments = ["default_handle()"]
    for mine, wanted in zip(given, new.parameters[1:], strict=False):
        by_address = wanted.type.endswith("*") and not mine.type.endswith("*")
        arguments.append(f"Letter{{{mine.name}}}" if mine.type == "char" else "&" * by_address + mine.name)
    if old.result == "void":
        return f"keep_status({new.name}({', '.join(arguments)}))"
    return f"{old.result} result{{}}; keep_status({new.name}({', '.join(arguments)}, &result)); return result"


def definition(library: Library, function: Function) -> str:
    if function.successor:
        return PLAIN.format(export=EXPORT, function=function, body=forwarded_to_successor(function, function.successor))
    arguments = [function.form] * bool(function.form) + [p.name for p in function.parameters]
    body = f"api::{function.implementation}({', '.join(arguments)})"
    if not is_checked(library, function):
        return PLAIN.format(export=EXPORT, function=function, body=f"return {body}")
    logged = ", ".join(f'logged("{p.name}", {p.name})' for p in function.parameters)
    return CHECKED.format(export=EXPORT, function=function, logged=logged, body=body)


def is_checked(library: Library, function: Function) -> bool:
    return function.result == library.status and function.name != "cublasGetError"


def declarations(library: Library) -> str:
    served = defaultdict(list)
    for function in library.functions:
        if not function.refusal and not function.successor:
            served[function.implementation].append(function)
    lines = []
    for name, functions in served.items():
        first = functions[0]
        parameters = erased(functions) if library.erases_types else first.parameters
        parameters = [Parameter("Form", "form")] * bool(first.form) + parameters
        result = "void" if is_checked(library, first) else first.result
        lines.append(f"{result} {name}({', '.join(f'{p.type} {p.name}' for p in parameters)});")
    return DECLARATIONS.format(header=library.header, declarations="\n".join(lines))


def exports(library: Library) -> str:
    return EXPORTS.format(
        name=library.name,
        definitions="\n".join(definition(library, function) for function in library.functions if not function.refusal),
        names="\n".join(f'    if (status == {name}) return "{name}";' for name in library.statuses),
    )


def refusals(library: Library) -> str:
    refused = [function for function in library.functions if function.refusal]
    return REFUSALS.format(
        definitions="".join(REFUSAL.format(export=EXPORT, function=f, reason=json.dumps(f.refusal)) for f in refused)
    )


def support_rows(library: Library) -> str:
    """Each export, with the reason if it is refused."""
    return "".join(f'{{"{function.name}", {json.dumps(function.refusal)}}},\n' for function in library.functions)


def main(name: str, include: str, output: str) -> None:
    library = describe(name, Path(include))
    Path(output).mkdir(parents=True, exist_ok=True)
    writers = {"api.h": declarations, "exports.cpp": exports, "refusals.cpp": refusals, "support.inc": support_rows}
    for ending, write in writers.items():
        path, text = Path(output, f"{name}_{ending}"), NOTICE + write(library)
        if not path.exists() or path.read_text(encoding="utf-8") != text:
            path.write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main(*sys.argv[1:])
