"""Writes what follows from the API's description: generate.py CUDA_INCLUDE_FOLDER OUTPUT_FOLDER."""

import json
import sys
from collections import Counter, defaultdict
from pathlib import Path

from description import Api, Export, Support, describe

NOTICE = "// Written by zluda/api/generate.py.\n"

ENTRY_POINTS = """\
#pragma once

#include "zluda/api/cuda_types.h"

/// Each runs under the driver's lock, and throws where the export returns an error.
namespace zluda::driver::api {{
{declarations}
}}
"""

WORKING_EXPORT = """\
ZLUDA_EXPORT CUresult {export.name}({export.signature}) try {{
    const Call call({when}, Call::{default_stream});
    {body}
}} catch (...) {{
    return report_failure("{export.name}");
}}
"""

REFUSED_EXPORT = """\
ZLUDA_EXPORT CUresult {export.name}({types}) {{ return refuse("{export.family}", {reason}); }}
"""

INTEROP_REFUSAL = """\
CUresult refuse_{family}() {{ return refuse("{family}", "there is no graphics interoperation"); }}
"""

EXPORTS = """\
#include "zluda/driver/core/exports.h"

#include "zluda/driver/core/call.h"
#include "zluda/driver/core/device.h"

using namespace zluda::driver;

/// For the questions that a host function may ask too.
static Call::When when_asked() {{ return in_callback() && is_initialised() ? Call::any_time : Call::after_init; }}

#define ZLUDA_EXPORT extern "C" __attribute__((visibility("default")))

{definitions}
// An export that was paired with the wrong version would have the wrong type.
{checks}

namespace {{
{refusals}
}}

std::span<const zluda::Export> zluda::driver::exports() {{
    static const Export table[] = {{
{rows}
    }};
    return table;
}}

const char* zluda::driver::error_name(CUresult error) {{
    switch (error) {{
{error_names}
    }}
    return nullptr;
}}
"""

COVERAGE = """\
# Driver API coverage

`zluda/api/generate.py` writes this page from `zluda/api/annotations.toml` and the CUDA 13.0 headers. Each count is of
exported names, so it includes the older revisions (`_v2`) and the per-thread-stream forms (`_ptds`, `_ptsz`).

| Support | Meaning | Exports | Share |
|---|---|---|---|
| implemented | does its job; the API tests fail unless they call it | {implemented} |
| hint | CUDA defines it as a hint: it is checked and remembered, and changes no result | {hint} |
| refused | returns `CUDA_ERROR_NOT_SUPPORTED`, and names itself once on stderr | {refused} |

## Refused

| Functions | Reason |
|---|---|
{refused_rows}

The OpenGL, EGL and VDPAU functions are not exported. `cuGetProcAddress` gives a refusal for each.

## Hints

| Functions | Note |
|---|---|
{hint_rows}

## Implemented, with a difference

| Functions | Difference |
|---|---|
{noted_rows}

## Implemented

{plain}
"""


def definition(export: Export) -> str:
    if export.support is Support.REFUSED:
        types = ", ".join(parameter.type for parameter in export.parameters)
        return REFUSED_EXPORT.format(export=export, types=types, reason=json.dumps(export.note.replace("`", "")))
    call = f"api::{export.implementation}({export.arguments})"
    return WORKING_EXPORT.format(
        export=export,
        when="Call::any_time" if export.before_init else "when_asked()" if export.in_callback else "Call::after_init",
        default_stream="per_thread_stream" if export.per_thread else "legacy_stream",
        body=f"return {call};" if export.returns_status else f"{call};\n    return CUDA_SUCCESS;",
    )


def typedef_name(export: Export) -> str:
    return f"PFN_{export.family}_v{export.version}{export.name[-5:] if export.per_thread else ''}"


def exports_source(api: Api) -> str:
    rows = [(e.family, e.version, e.per_thread, e.name) for e in api.exports]
    rows += [(family, 0, False, f"refuse_{family}") for family in api.interop_families]
    return EXPORTS.format(
        definitions="\n".join(map(definition, api.exports)),
        checks="\n".join(
            f"static_assert(std::is_same_v<decltype(&{e.name}), {typedef_name(e)}>);"
            for e in api.exports
            if not e.name.startswith("cuProfiler")
        ),
        refusals="".join(INTEROP_REFUSAL.format(family=family) for family in api.interop_families),
        rows="\n".join(
            f'        {{"{family}", {version}, {json.dumps(per_thread)}, reinterpret_cast<void*>(&{function})}},'
            for family, version, per_thread, function in sorted(rows)
        ),
        error_names="\n".join(f'    case {name}: return "{name}";' for name in api.enumerations["CUresult"]),
    )


def entry_points_header(api: Api) -> str:
    own = [e for e in api.exports if e.support is not Support.REFUSED and e.implementation == e.name]
    return ENTRY_POINTS.format(
        declarations="\n".join(f"{'CUresult' if e.returns_status else 'void'} {e.name}({e.signature});" for e in own)
    )


def support_rows(api: Api) -> str:
    """Each export, with the reason if it is refused."""
    reasons = {e.name: e.note.replace("`", "") if e.support is Support.REFUSED else "" for e in api.exports}
    return "".join(f'{{"{name}", {json.dumps(reason)}}},\n' for name, reason in reasons.items())


def coverage_page(api: Api) -> str:
    groups: dict[tuple[Support, str], list[str]] = defaultdict(list)
    for export in api.exports:
        if not export.per_thread:
            groups[export.support, export.note].append(f"`{export.name}`")

    def rows(wanted: Support) -> str:
        chosen = [(names, note) for (support, note), names in groups.items() if support is wanted and note]
        return "\n".join(f"| {', '.join(names)} | {note} |" for names, note in chosen)

    counts = Counter(export.support for export in api.exports)
    return COVERAGE.format(
        **{support.value: f"{counts[support]} | {counts[support] / len(api.exports):.1%}" for support in Support},
        refused_rows=rows(Support.REFUSED),
        hint_rows=rows(Support.HINT),
        noted_rows=rows(Support.IMPLEMENTED),
        plain=",\n".join(groups[Support.IMPLEMENTED, ""]),
    )


def write_if_changed(path: Path, text: str) -> None:
    if not path.exists() or path.read_text(encoding="utf-8") != text:
        path.write_text(text, encoding="utf-8")


def main(include: str, output: str) -> None:
    api = describe(Path(include))
    folder = Path(output)
    folder.mkdir(parents=True, exist_ok=True)
    write_if_changed(folder / "exact_names.h", NOTICE + "".join(f"#undef {e.name}\n" for e in api.exports))
    write_if_changed(folder / "entry_points.h", NOTICE + entry_points_header(api))
    write_if_changed(folder / "exports.cpp", NOTICE + exports_source(api))
    write_if_changed(folder / "api_support.inc", NOTICE + support_rows(api))
    write_if_changed(folder / "api-coverage.md", coverage_page(api))


if __name__ == "__main__":
    main(*sys.argv[1:])
