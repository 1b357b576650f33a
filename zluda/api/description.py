"""The driver API: NVIDIA's headers, read together with our annotations.toml."""

import re
import tomllib
from collections import defaultdict
from dataclasses import dataclass
from enum import Enum
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
SUFFIXES = re.compile(r"(?P<family>\w+?)(?:_v(?P<revision>\d))?(?P<per_thread>_ptds|_ptsz)?")
PROTOTYPE = re.compile(r"CUresult\s+(?:CUDAAPI\s+)?(cu\w+)\s*\(([^()]*)\)\s*;")
TYPEDEF = re.compile(r"\*PFN_(cu\w+?)_v(\d{4,})(_ptds|_ptsz)?\)")
INTEROP_HEADERS = ("cudaGLTypedefs.h", "cudaEGLTypedefs.h", "cudaVDPAUTypedefs.h")


class Support(Enum):
    IMPLEMENTED = "implemented"
    HINT = "hint"
    REFUSED = "refused"


@dataclass(frozen=True)
class Parameter:
    type: str
    name: str


@dataclass
class Export:
    name: str
    parameters: list[Parameter]
    family: str  # the name that cuGetProcAddress takes
    revision: int
    per_thread: bool
    version: int = 0  # the CUDA version that brought this signature
    support: Support = Support.IMPLEMENTED
    note: str = ""
    implementation: str = ""  # the function of zluda::driver::api that does the work
    before_init: bool = False
    in_callback: bool = False
    returns_status: bool = False
    observed: bool = False  # by the dumper
    launches: bool = False

    @property
    def signature(self) -> str:
        return ", ".join(f"{p.type} {p.name}" for p in self.parameters)

    @property
    def arguments(self) -> str:
        return ", ".join(p.name for p in self.parameters)


@dataclass
class Api:
    exports: list[Export]
    interop_families: list[str]  # known to cuGetProcAddress, but not exported
    enumerations: dict[str, list[str]]
    structures: dict[str, list[Parameter]]  # those with no inner structure or union
    handles: set[str]


def without_comments(path: Path) -> str:
    return re.sub(r"/\*.*?\*/|//[^\n]*", " ", path.read_text(encoding="utf-8", errors="replace"), flags=re.S)


def parse_parameters(text: str) -> list[Parameter]:
    found = (re.fullmatch(r"(.*[\s*])(\w+)", " ".join(part.split())) for part in text.split(","))
    return [Parameter(match[1].strip().replace(" *", "*"), match[2]) for match in found if match]


def read_exports(header: str) -> list[Export]:
    """The header declares each function's newest form under a macro's name, then undefines the macros."""
    renames = {}
    for name, kind, target in re.findall(r"#\s*define\s+(cu\w+)\s+(?:__CUDA_API_(PTDS|PTSZ)\()?(cu\w+)", header):
        renames[name] = f"{target}_{kind.lower()}" if kind else target
    undefined_at = {match[1]: match.start() for match in re.finditer(r"#\s*undef\s+(cu\w+)", header)}

    exports = {}
    for prototype in PROTOTYPE.finditer(header):
        name = prototype[1]
        if prototype.start() < undefined_at.get(name, len(header)):
            name = renames.get(name, name)
        parts = SUFFIXES.fullmatch(name)
        assert parts
        revision, per_thread = int(parts["revision"] or 1), bool(parts["per_thread"])
        exports[name] = Export(name, parse_parameters(prototype[2]), parts["family"], revision, per_thread)
    return [exports[name] for name in sorted(exports)]


def assign_versions(exports: list[Export], typedefs: str) -> None:
    """A family's typedefs, by version, pair off with its exports, by revision."""
    versions = defaultdict(set)
    for family, version, per_thread in TYPEDEF.findall(typedefs):
        versions[family, bool(per_thread)].add(int(version))
    families = defaultdict(list)
    for export in exports:
        families[export.family, export.per_thread].append(export)
    for key, members in families.items():
        if len(members) != len(versions[key]):
            raise SystemExit(f"{key[0]} has {len(members)} exports but {len(versions[key])} typedefs")
        for export, version in zip(sorted(members, key=lambda e: e.revision), sorted(versions[key]), strict=True):
            export.version = version


def annotate(exports: list[Export], table: dict[str, Any]) -> None:
    def ordinary_name(export: Export) -> str:
        return export.name[: -len("_ptsz")] if export.per_thread else export.name

    def matching(patterns: list[str]) -> list[Export]:
        found = []
        for pattern in patterns:
            members = [export for export in exports if fnmatchcase(ordinary_name(export), pattern)]
            if not members:
                raise SystemExit(f"annotations.toml: nothing is named {pattern}")
            found += members
        return found

    for export in exports:
        export.implementation = ordinary_name(export)
    for export in matching(table["same_as_next_revision"]):
        export.implementation = f"{export.family}_v{export.revision + 1}"
    for export in matching(table["before_init"]):
        export.before_init = True
    for export in matching(table["in_callback"]):
        export.in_callback = True
    for export in matching(table["returns_status"]):
        export.returns_status = True
    for export in matching(table["dumper"]["observed"]):
        export.observed = True
    for export in matching(table["dumper"]["launches"]):
        export.launches = True
    for support in Support:
        for group in table[support.value]:
            for export in matching(group["names"]):
                export.support, export.note = support, group["note"]


def read_enumerations(header: str) -> dict[str, list[str]]:
    enumerations = {}
    for body, name in re.findall(r"typedef\s+enum\s*\w*\s*\{(.*?)\}\s*(\w+)\s*;", header, flags=re.S):
        body = re.sub(r"#\s*if.*?#\s*endif", "", body, flags=re.S)
        enumerations[name] = re.findall(r"(?:^|,)\s*(\w+)", body)
    return enumerations


def read_structures(header: str) -> dict[str, list[Parameter]]:
    """Under the names that functions use, which are aliases of the newest revisions."""
    aliases = dict(re.findall(r"typedef\s+(\w+)\s+(\w+)\s*;", header))
    found = re.findall(r"typedef\s+struct\s+\w+\s*\{([^{}#]*)\}\s*(\w+)\s*;", header)
    structures = {aliases.get(name, name): parse_parameters(body.replace(";", ",")) for body, name in found}
    return {name: fields for name, fields in structures.items() if fields}


def describe(include: Path) -> Api:
    header = without_comments(include / "cuda.h")
    exports = read_exports(header + without_comments(HERE / "cuda_types.h"))
    assign_versions(exports, "".join(without_comments(include / f"cuda{n}Typedefs.h") for n in ("", "Profiler")))
    annotate(exports, tomllib.loads((HERE / "annotations.toml").read_text(encoding="utf-8")))
    interop = {match[0] for name in INTEROP_HEADERS for match in TYPEDEF.findall(without_comments(include / name))}
    handles = set(re.findall(r"typedef\s+struct\s+\w+\s*\*\s*(\w+)\s*;", header))
    return Api(exports, sorted(interop), read_enumerations(header), read_structures(header), handles)
