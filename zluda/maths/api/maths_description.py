"""A maths library's API: NVIDIA's headers, read together with the library's table of annotations."""

import re
import tomllib
from dataclasses import dataclass, field
from pathlib import Path

HERE = Path(__file__).resolve().parent
DECORATION = re.compile(r"\b(CUBLASAPI|CUBLASWINAPI|CUDNNWINAPI|CUDNN_DEPRECATED|CUFFTAPI)\b")
PROTOTYPE = re.compile(r"(?<=[;{}])\s*((?:const\s+)?\w+\s*\*?)\s*\b(cu(?:blas|dnn|fft)\w+)\s*\(([^()]*)\)\s*(?=;)")
ELEMENT_POINTER = re.compile(r"(const )?(float|double|cu\w*Complex|__half|__nv_bfloat16|void)\*( const\*)?")

# What the letters before a BLAS routine's name say: the elements' type, and that of the results.
TYPES = {"S": "f32", "D": "f64", "C": "c32", "Z": "c64", "H": "f16", "T": "bf16"}
PREFIXES = {letter: (name, name) for letter, name in TYPES.items()}
PREFIXES |= {f"I{letter.lower()}": (name, name) for letter, name in TYPES.items()}
PREFIXES |= {prefix: ("c32", "c32") for prefix in ("Sc", "Cs")} | {prefix: ("c64", "c64") for prefix in ("Dz", "Zd")}
PREFIXES |= {prefix: (TYPES[prefix[0]], TYPES[prefix[2]]) for prefix in ("HSH", "HSS", "TST", "TSS")}


@dataclass(frozen=True)
class Parameter:
    type: str
    name: str


@dataclass
class Function:
    name: str
    result: str = ""
    parameters: list[Parameter] = field(default_factory=list)
    refusal: str = ""
    implementation: str = ""  # the function of zluda::maths::api that does the work
    form: str = ""  # its first argument, if it serves a family of routines
    successor: "Function | None" = None  # of a function of the API without handles

    @property
    def signature(self) -> str:
        return ", ".join(f"{p.type} {p.name}" for p in self.parameters)


@dataclass
class Library:
    name: str
    header: str
    status: str
    functions: list[Function]
    statuses: list[str]
    erases_types: bool


def read_header(path: Path) -> str:
    text = re.sub(r"/\*.*?\*/|//[^\n]*", " ", path.read_text(encoding="utf-8", errors="replace"), flags=re.S)
    text = re.sub(r"^\s*#(?:.*\\\n)*.*", "", text, flags=re.M)
    return re.sub(r"\bcublasStatus\b", "cublasStatus_t", DECORATION.sub("", text))


def tidy_type(text: str) -> str:
    return " ".join(text.split()).replace(" *", "*")


def parse_parameters(text: str) -> list[Parameter]:
    found = (re.fullmatch(r"(.*[\s*])(\w+)\s*(\[\w*\])?", " ".join(part.split())) for part in text.split(","))
    return [Parameter(tidy_type(match[1]) + ("*" if match[3] else ""), match[2]) for match in found if match]


def read_functions(text: str) -> dict[str, Function]:
    return {
        name: Function(name, tidy_type(result), parse_parameters(parameters))
        for result, name, parameters in PROTOTYPE.findall(text)
        if result.strip() != "return"
    }


def expand_braces(pattern: str) -> list[str]:
    choice = re.search(r"\{(.*?)\}", pattern)
    if not choice:
        return [pattern]
    return [name for one in choice[1].split(",") for name in expand_braces(pattern.replace(choice[0], one, 1))]


def assign_implementation(function: Function, families: dict[str, str]) -> None:
    function.implementation = re.sub(r"(_v2)?(_64)?$", "", function.name)
    for name, pattern in families.items():
        whole = f"cublas(?P<staged>Xt)?(?P<prefix>{'|'.join(PREFIXES)})(?:{pattern})"
        if match := re.fullmatch(whole, function.implementation):
            elements, results = PREFIXES[match["prefix"]]
            flags = (match.groupdict().get("conjugates"), match["prefix"] in ("Cs", "Zd"))
            function.implementation = f"staged_{name}" if match["staged"] else name
            function.form = (
                f"Form{{Type::{elements}, Type::{results}, {', '.join(str(bool(f)).lower() for f in flags)}}}"
            )
            return


def erased(functions: list[Function]) -> list[Parameter]:
    """The parameters of the one function that serves all of these, whatever their types and index widths."""

    def general(kind: str) -> str:
        if pointer := ELEMENT_POINTER.fullmatch(kind):
            return "const void*" if pointer[1] or pointer[3] else "void*"
        return "Index" if kind in ("int", "int64_t", "long long", "long long int") else kind

    parameters = []
    for versions in zip(*(function.parameters for function in functions), strict=True):
        kinds = {general(version.type) for version in versions}
        parameters.append(Parameter(kinds.pop() if len(kinds) == 1 else "Integers", versions[0].name))
    return parameters


def describe(name: str, include: Path) -> Library:
    table = tomllib.loads((HERE / f"{name}.toml").read_text(encoding="utf-8"))
    text = "".join(read_header(include / header) for header in table["headers"]) + table.get("undeclared", "")
    functions = read_functions(text)
    if "older_header" in table:
        for old in read_functions(read_header(include / table["older_header"])).values():
            old.successor = functions.get(f"{old.name}_v2") if old.result != table["status"] else None
            functions[old.name] = old
    for function in functions.values():
        assign_implementation(function, table.get("families", {}))
        function.implementation = table.get("renamed", {}).get(function.name, function.implementation)
    for group in table["refused"]:
        for pattern in group.get("names", []):
            members = [function for function in functions.values() if re.fullmatch(pattern, function.name)]
            if not members:
                raise SystemExit(f"{name}.toml: nothing is named {pattern}")
            for function in members:
                function.refusal = group["reason"]
        for pattern in group.get("undeclared", []):
            functions |= {each: Function(each, refusal=group["reason"]) for each in expand_braces(pattern)}

    enumeration = re.search(rf"\{{([^{{}}]*)\}}\s*{table['status']}\s*;", read_header(include / table["status_header"]))
    assert enumeration
    statuses = re.findall(r"(?:^|,)\s*(\w+)\s*=\s*\d", enumeration[1])
    ordered = [functions[each] for each in sorted(functions)]
    return Library(name, table["own_header"], table["status"], ordered, statuses, "families" in table)
