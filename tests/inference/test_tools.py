"""Other people's programs, unchanged."""

import csv
from pathlib import Path

import pytest

from tests.inference.support import plus
from tests.support import programs

pytestmark = pytest.mark.tools

LIBC = programs.CACHE / "glibc/x86_64-conda-linux-gnu/sysroot/lib64"
PERF_ANALYZER = [
    LIBC / "ld-linux-x86-64.so.2",
    "--library-path",
    f"{LIBC}:{programs.CACHE / 'glibc/lib'}",
    programs.CACHE / "perf-analyzer/perf_analyzer/bin/perf_analyzer",
]


@pytest.mark.parametrize(
    "options",
    [
        "-i http",
        "-i http --input-tensor-format json --output-tensor-format json",
        "-i http --async --shared-memory system",
        "-i grpc",
        "-i grpc --streaming --async",
        "-i grpc --shared-memory system",
    ],
)
def test_perf_analyzer(serve, tmp_path, options):
    server = serve({"m/1/model.onnx": plus(1)}, "--allow_shared_memory")
    address = server.address if "grpc" in options else server.http_address
    load = f"-m m -b 2 --shape x:16 --concurrency-range 4 -p 300 -s 999 -u {address} {options}"
    result = programs.run(*PERF_ANALYZER, *load.split(), "-f", tmp_path / "report.csv")
    assert result.returncode == 0, result.stdout + result.stderr
    assert "Successful request count" in result.stdout
    (row,) = csv.DictReader((tmp_path / "report.csv").read_text().splitlines())
    assert float(row["Inferences/Second"]) > 0


def test_kserve(serve):
    server = serve({"m.onnx": plus(1)})
    caller = Path(__file__).with_name("kserve_caller.py")
    result = programs.run(
        programs.CACHE / "kserve/bin/python", caller, server.address, server.http_address
    )
    assert result.stdout.splitlines() == ["True True", "True True True", *["[[2.0, 3.0]]"] * 4], (
        result.stderr
    )
