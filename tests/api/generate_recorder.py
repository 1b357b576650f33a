"""Writes the tests' own definition of every export, which notes the call and hands it to the driver."""

import sys
from pathlib import Path

from description import Support, describe

CALL = """\
extern "C" CUresult {export.name}({export.signature}) {{
    const size_t form = api_test::use_per_thread_forms ? {per_thread_index} : {index};
    return api_test::record(form, reinterpret_cast<decltype(&{export.name})>(api_test::find(form))({export.arguments}));
}}
"""

SOURCE = """\
#include "tests/api/recorder.h"

std::span<const api_test::Export> api_test::exports() {{
    static constexpr Export all[] = {{
{rows}
    }};
    return all;
}}

{calls}
"""

exports = describe(Path(sys.argv[1])).exports
per_thread = {export.name[:-5]: index for index, export in enumerate(exports) if export.per_thread}
rows = (
    f'        {{"{e.name}", "{e.family}", {e.version}, {int(e.per_thread)}, {int(e.support is Support.REFUSED)}}},'
    for e in exports
)
calls = (
    CALL.format(export=export, index=index, per_thread_index=per_thread.get(export.name, index))
    for index, export in enumerate(exports)
)
Path(sys.argv[2]).write_text(SOURCE.format(rows="\n".join(rows), calls="\n".join(calls)), encoding="utf-8")
