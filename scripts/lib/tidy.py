"""Runs clang-tidy on every core, from the repository's root.

Nearly all of clang-tidy's time goes to library headers. So files that use the same big libraries
share a precompiled header, templates are parsed only where they are used, and a file that has
passed is left out until it or a header of the project that it includes changes.
"""

import argparse
import collections
import functools
import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

INCLUDE = re.compile(r'^#include [<"]([^">]+)[">]', re.MULTILINE)
BIG_LIBRARIES = (r"^gtest/|^gmock/", r"\.pb\.h$", r"^grpcpp/")
FLAGS = [
    "-std=c++20",
    "-fdelayed-template-parsing",
    "-Wno-delayed-template-parsing-in-cxx20",
    "-DHWY_COMPILE_ONLY_STATIC",
    # A name in libstdc++ that clang takes for a keyword again after a precompiled header.
    "-D__is_signed=__is_signed_member",
]


@functools.cache
def direct_includes(file: str) -> list[str]:
    return INCLUDE.findall(Path(file).read_text(encoding="utf-8"))


@functools.cache
def includes(source: str) -> tuple[list[str], list[str]]:
    """The project's files that `source` is made of, and the library headers that they name."""
    own = [source]
    library: list[str] = []
    for file in own:
        for name in direct_includes(file):
            names = own if os.path.isfile(name) else library
            if name not in names:
                names.append(name)
    return own, library


def stamp_name(source: str) -> str:
    digest = hashlib.sha256()
    for file in [__file__, ".clang-tidy", *includes(source)[0]]:
        digest.update(Path(file).read_bytes())
    return digest.hexdigest()


def preprocessor_flags(build: Path) -> list[str]:
    """Every target's include folders and macros: one set serves all files, built or not."""
    flags: set[str] = set()
    for entry in json.loads((build / "compile_commands.json").read_text(encoding="utf-8")):
        words = shlex.split(entry["command"].replace(" -isystem ", " -isystem"))
        flags.update(word for word in words if word.startswith(("-D", "-I", "-isystem")))
    # A target's own macros may be defined only once.
    by_name = {flag.split("=")[0]: flag for flag in sorted(flags - {"-DNDEBUG"})}
    return list(by_name.values())


def group_by_libraries(sources: list[str]) -> list[list[str]]:
    groups = collections.defaultdict(list)
    for source in sources:
        headers = "\n".join(includes(source)[1])
        key = tuple(bool(re.search(library, headers, re.MULTILINE)) for library in BIG_LIBRARIES)
        groups[key].append(source)
    return list(groups.values())


def precompile(sources: list[str], flags: list[str], output: Path) -> list[str]:
    """Precompiles the headers that most of `sources` use, and returns the flags that load them."""
    if len(sources) < 3:
        return []
    counts = collections.Counter(name for source in sources for name in includes(source)[1])
    # Highway's headers are made to be included again for each instruction set.
    common = [name for name, n in counts.items() if 2 * n >= len(sources) and "hwy/" not in name]
    header = output.with_suffix(".h")
    header.write_text("".join(f"#include <{name}>\n" for name in common))
    compiler = ["clang++-19", "-xc++-header", "-fpch-instantiate-templates"]
    subprocess.run([*compiler, *flags, str(header), "-o", str(output)], check=True)
    return ["-include-pch", str(output)]


def lint(source: str, flags: list[str], stamps: Path) -> bool:
    stamp = stamps / stamp_name(source)
    command = ["clang-tidy-19", "--quiet", source, "--", *flags]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        print(result.stdout or result.stderr, end="", flush=True)
        return False
    stamp.touch()
    return True


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, required=True, help="has compile_commands.json")
    parser.add_argument("--stamps", type=Path, required=True, help="records what has passed")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    parser.add_argument("sources", nargs="+")
    args = parser.parse_args()

    args.stamps.mkdir(parents=True, exist_ok=True)
    changed = [file for file in args.sources if not (args.stamps / stamp_name(file)).exists()]
    print(f"clang-tidy: {len(changed)} of {len(args.sources)} files to check", flush=True)
    flags = FLAGS + preprocessor_flags(args.build)
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(args.jobs) as pool:
        groups = group_by_libraries(changed)
        outputs = [Path(scratch, f"{index}.pch") for index in range(len(groups))]
        loads = pool.map(precompile, groups, [flags] * len(groups), outputs)
        results = [
            pool.submit(lint, source, flags + load, args.stamps)
            for group, load in zip(groups, loads, strict=True)
            for source in group
        ]
    return 0 if all(result.result() for result in results) else 1


if __name__ == "__main__":
    sys.exit(main())
