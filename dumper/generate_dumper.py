"""Writes the dumper's exports: generate_dumper.py CUDA_INCLUDE_FOLDER OUTPUT_FOLDER. Needs zluda/api in PYTHONPATH."""

import re
import sys
from pathlib import Path

from description import Api, Export, Parameter, describe

NUMBERS = {"int", "unsigned", "unsigned int", "unsigned char", "unsigned short", "unsigned long long", "size_t"}
NUMBERS |= {"cuuint32_t", "cuuint64_t", "CUdevice", "CUlogIterator"}
ADDRESSES = {"CUdeviceptr", "CUdeviceptr_v1", "CUtexObject", "CUsurfObject", "CUgraphConditionalHandle", "void*"}
ADDRESSES |= {"CUmemGenericAllocationHandle"}

HEADER = """\
// Written by dumper/generate_dumper.py.
#pragma once

#include "zluda/api/cuda_types.h"

namespace zluda::dumper {{

/// The functions of the driver behind the dumper; null where it has none.
struct Driver {{
{members}
}};

/// What the dumper does beside logging. A launch is observed before the call. The others are observed after
/// it, with their result pointer null if it failed.
namespace observe {{
{observers}
}}

}}
"""

SOURCE = """\
// Written by dumper/generate_dumper.py.
#include "dumper/library/call.h"
#include "dumper/library/launches.h"

using namespace zluda::dumper;

namespace {{
{enumerations}
{structures}
}}

{exports}

std::span<const zluda::Export> zluda::dumper::own_exports() {{
    static const Export table[] = {{
{rows}
    }};
    return table;
}}

Driver zluda::dumper::read_driver(const os::Library& library) {{
    return {{
{lookups}
    }};
}}
"""

ENUMERATION = """\
[[maybe_unused]] const char* name_of({name} value) {{
    static constexpr Enumerator all[] = {{{values}}};
    return find_name(all, value);
}}
"""

STRUCTURE = """\
[[maybe_unused]] void put(Record& r, Record::Name name, [[maybe_unused]] const {name}& value) {{
    r.open(name);
    {fields}
    r.close();
}}
"""

EXPORT = """\
extern "C" __attribute__((visibility("default"))) CUresult {export.name}({export.signature}) {{
    LoggedCall call("{export.name}");
    [[maybe_unused]] Record& r = call.record();
    {inputs}
    call.enter();
    {before}
    const auto forwarded = driver().{export.name};
    const CUresult status = forwarded ? forwarded({export.arguments}) : CUDA_ERROR_NOT_SUPPORTED;
    call.leave(status, name_of(status));
    if (status == CUDA_SUCCESS) {{
        {outputs}
    }}
    {after}
    return status;
}}
"""


class Printer:
    """Gives the statement that adds a value to a record, or nothing for a type that is not decoded."""

    def __init__(self, api: Api) -> None:
        self.api = api

    def scalar(self, kind: str, name: str, value: str) -> str:
        if kind in NUMBERS:
            return f'r.number("{name}", {value});'
        if kind == "float":
            return f'r.real("{name}", {value});'
        if kind == "const char*":
            return f'r.text("{name}", {value});'
        if kind in self.api.enumerations:
            return f'r.choice("{name}", name_of({value}), {value});'
        if kind in ADDRESSES or kind in self.api.handles or kind.endswith("*"):
            return f'r.address("{name}", (uint64_t){value});'
        return ""

    def value(self, kind: str, name: str, value: str) -> str:
        return f'put(r, "{name}", {value});' if kind in self.api.structures else self.scalar(kind, name, value)

    def structure(self, name: str, fields: list[Parameter]) -> str:
        statements = (self.scalar(field.type, field.name, f"value.{field.name}") for field in fields)
        return STRUCTURE.format(name=name, fields="\n    ".join(filter(None, statements)))


def is_array(export: Export, parameter: Parameter) -> bool:
    """An array may be empty, so only its address is logged."""
    has_count = any(re.match("num|count$|nb", other.name) for other in export.parameters)
    plural = re.search("(?<!Param)s$|List$|Array$|Data$|^(map|desc|from|to|data|result)$", parameter.name)
    return parameter.name in ("kernelParams", "extra", "pBorderColor") or bool(has_count and plural)


def definition(export: Export, printer: Printer) -> str:
    inputs, outputs = [], []
    for p in export.parameters:
        target = p.type.removeprefix("const ").removesuffix("*")
        is_single = p.type.endswith("*") and not is_array(export, p)
        if is_single and p.type.startswith("const ") and target in printer.api.structures:
            inputs.append(f"if ({p.name}) {printer.value(target, p.name, f'*{p.name}')}")
            continue
        inputs.append(printer.value(p.type, p.name, p.name))
        if p.type in ("CUfunction", "CUkernel"):
            inputs.append(f"put_kernel_name(r, {p.name});")
        if is_single and not p.type.startswith("const ") and (put := printer.value(target, p.name, f"*{p.name}")):
            outputs.append(f"if ({p.name}) {put}")
            if target in ADDRESSES:
                outputs.append(f"if ({p.name}) note_address((uint64_t)*{p.name});")

    before = after = ""
    observer = f"observe::{export.implementation}({export.arguments})"
    if export.launches:
        before = f"LaunchWatch watch(call, {int(export.per_thread)});\n    call.observing([&] {{ {observer}; }});"
        outputs.append("watch.finish();")
    elif export.observed:
        result = next(p.name for p in export.parameters if p.type != "const char*")
        after = f"if (status != CUDA_SUCCESS) {result} = nullptr;\n    call.observing([&] {{ {observer}; }});"
    return EXPORT.format(
        export=export,
        inputs="\n    ".join(filter(None, inputs)),
        before=before,
        after=after,
        outputs="\n        ".join(outputs),
    )


def main(include: str, output: str) -> None:
    api = describe(Path(include))
    printer = Printer(api)
    observed = [e for e in api.exports if (e.observed or e.launches) and e.implementation == e.name]
    header = HEADER.format(
        members="\n".join(f"    decltype(&::{e.name}) {e.name};" for e in api.exports),
        observers="\n".join(f"void {e.name}({e.signature});" for e in observed),
    )
    rows = sorted((e.family, e.version, e.per_thread, e.name) for e in api.exports)
    source = SOURCE.format(
        enumerations="".join(
            ENUMERATION.format(name=name, values=", ".join(f'{{{value}, "{value}"}}' for value in values))
            for name, values in api.enumerations.items()
        ),
        structures="".join(printer.structure(name, fields) for name, fields in api.structures.items()),
        exports="\n".join(definition(export, printer) for export in api.exports),
        rows="\n".join(
            f'        {{"{family}", {version}, {int(per_thread)}, reinterpret_cast<void*>(&{name})}},'
            for family, version, per_thread, name in rows
        ),
        lookups="\n".join(f'        (decltype(&::{e.name}))library.find("{e.name}"),' for e in api.exports),
    )
    Path(output).mkdir(parents=True, exist_ok=True)
    Path(output, "dump_driver.h").write_text(header, encoding="utf-8")
    Path(output, "dump_exports.cpp").write_text(source, encoding="utf-8")


if __name__ == "__main__":
    main(*sys.argv[1:])
