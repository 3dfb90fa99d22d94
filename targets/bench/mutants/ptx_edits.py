"""Mechanical mutants of the PTX that nvcc has left as text in a program or an object.

An edit is no longer than its line, so a mutant is a copy of the file with a few bytes changed.
"""

import re
import struct
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import PurePath

_INTEGERS = r"\.[sub](?:16|32|64)"
_NEAREST = {"lt": "le", "gt": "ge", "eq": "ne", "lo": "ls", "hi": "hs", "ltu": "leu", "gtu": "geu"}
_NEAREST |= {b: a for a, b in _NEAREST.items()}
_SIBLINGS = {"%tid": "%ctaid", "%ntid": "%nctaid"}
_SIBLINGS |= {b: a for a, b in _SIBLINGS.items()}


@dataclass(frozen=True)
class Edit:
    kind: str
    kernel: str
    lines: tuple[str, ...]  # As FILE:LINE, from the innermost of the project's to the kernel's.
    offset: int
    before: str
    after: str

    def applied_to(self, contents: bytes) -> bytes:
        after = self.after.ljust(len(self.before)).encode()
        return contents[: self.offset] + after + contents[self.offset + len(after) :]


def _comparisons(line: str) -> Iterator[str]:
    if (found := re.match(r"setp\.(\w+)\.", line)) and found[1] in _NEAREST:
        yield line.replace(found[1], _NEAREST[found[1]], 1)


def _constants(line: str) -> Iterator[str]:
    if found := re.match(
        rf"(?:add|sub|mul|mad|sh[lr]|and|mov|setp|selp)\S*{_INTEGERS} .*, (-?\d+);", line
    ):
        for step in (1, -1):
            yield f"{line[: found.start(1)]}{int(found[1]) + step};"
    for found in re.finditer(r"\b0([fd])([0-9A-F]{8,16})\b", line):
        code = f">{found[1]}"
        (value,) = struct.unpack(code, bytes.fromhex(found[2]))
        other = value / 2 if value / 2 != value else 1.0 if value == 0 else 0.0
        yield line.replace(found[2], struct.pack(code, other).hex().upper())


def _indices(line: str) -> Iterator[str]:
    if found := re.search(r"(%n?(?:tid|ctaid))\.", line):
        yield line.replace(found[1], _SIBLINGS[found[1]])
    if re.match(rf"add{_INTEGERS} ", line):
        yield f"sub{line[3:]}"
    if re.match(rf"sub{_INTEGERS} ", line):
        yield f"add{line[3:]}"


def _barriers(line: str) -> Iterator[str]:
    if re.match(r"bar(rier)?(\.warp)?\.sync|membar|fence|cp\.async\.wait", line):
        yield ""


def _masks(line: str) -> Iterator[str]:
    if found := re.match(r"@!?%p\d+ (.*)", line):
        yield "" if found[1].startswith("bra") else found[1]
    if found := re.match(r"selp(\.\w+ \S+ [^,]+),", line):
        yield f"mov{found[1]};"


KINDS: dict[str, Callable[[str], Iterator[str]]] = {
    "comparison": _comparisons,
    "constant": _constants,
    "index": _indices,
    "barrier": _barriers,
    "mask": _masks,
}


def _edits_of(module: re.Match[bytes], is_ours: Callable[[str], bool]) -> Iterator[Edit]:
    text = module[0].decode("latin-1")
    files = dict(re.findall(r'^\.file\s+(\d+) "([^"]*)"', text, re.MULTILINE))
    kernel = ""
    chains: dict[str, tuple[str, ...]] = {}
    chain: tuple[str, ...] = ()
    for found in re.finditer(r"^\s*(\S.*)", text, re.MULTILINE):
        line = found[1]
        if function := re.search(r"\.(entry|func)\b.*?([\w$]+)\($", line):
            kernel, chain = function[2] if function[1] == "entry" else "", ()
        elif place := re.match(r"\.loc\s+((\d+) (\d+) \d+)(?:.*inlined_at (.*))?", line):
            if place[3] == "0":
                continue  # The compiler has merged it, most likely with the last.
            own = (f"{PurePath(files[place[2]]).name}:{place[3]}",) * is_ours(files[place[2]])
            callers = chains.get(place[4], ()) if place[4] else ()
            chain = chains[place[1]] = own + callers
        elif kernel and chain and line.endswith(";"):
            for kind, edits in KINDS.items():
                for edit in edits(line):
                    after = edit if len(edit) <= len(line) else edit.replace(", ", ",")
                    if len(after) <= len(line):
                        yield Edit(
                            kind, kernel, chain, module.start() + found.start(1), line, after
                        )


def edits_in(contents: bytes, is_ours: Callable[[str], bool]) -> list[Edit]:
    """Of a source's several modules, cuda-host runs that of the newest GPU, which comes last."""
    modules = {
        re.findall(rb"\.entry (\w+)", module[0])[0]: module
        for module in re.finditer(rb"\.version \d[^\0]*\.entry [^\0]*", contents)
    }
    return [edit for module in modules.values() for edit in _edits_of(module, is_ours)]
