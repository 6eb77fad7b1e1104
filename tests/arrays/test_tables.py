"""Files of tensors in the model folder."""

import hashlib
import struct

import numpy as np
import pytest
import tensord
from safetensors.numpy import save, save_file

from tests.support.programs import wait_until

ROWS = np.random.default_rng(0).standard_normal((50_000, 64), "f4")


@pytest.fixture
def connect(start_server, tmp_path):
    return lambda: tensord.Client(start_server(f"--models={tmp_path}").address)


def test_sessions_and_graphs_share_one_copy(connect, tmp_path):
    np.save(tmp_path / "rows.npy", ROWS)
    client = connect()
    assert (
        client.models()[0].digest
        == hashlib.sha256((tmp_path / "rows.npy").read_bytes()).hexdigest()
    )
    tables = [client.session().table("rows.npy") for _ in range(4)]
    assert [int((table @ ROWS[i]).argmax()) for i, table in enumerate(tables)] == [0, 1, 2, 3]
    assert client.server_info().memory_used_bytes < 1.2 * ROWS.nbytes
    graph = tensord.Graph()
    graph.output(best=(graph.table("rows.npy") @ graph.input("query", "f4", [64])).argmax())
    assert client.run_graph(graph, query=ROWS[7])["best"] == 7

    # A table that is written over stays whole for those who have it.
    np.save(tmp_path / "rows.npy", ROWS[::-1])
    wait_until(
        lambda: client.run_graph(graph, query=ROWS[0])["best"] == len(ROWS) - 1, "the reload"
    )
    np.testing.assert_array_equal(tables[0], ROWS)


def test_column_order_and_named_tensors(connect, tmp_path):
    np.save(tmp_path / "columns.npy", ROWS.T)
    save_file(
        {"rows": ROWS.astype("f2"), "ids": np.arange(3)},
        tmp_path / "index.safetensors",
        {"by": "me"},
    )
    with connect().session() as session:
        np.testing.assert_array_equal(session.table("columns.npy"), ROWS.T)
        np.testing.assert_array_equal(session.table("index.safetensors", "rows"), ROWS.astype("f2"))
        with pytest.raises(tensord.InvalidArgumentError, match="one of ids, rows, got None"):
            session.table("index.safetensors")


GOOD = save({"x": np.arange(3)})


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (GOOD[:-1], "cut short"),
        (GOOD[:20], "cut short"),
        (b"<!DOCTYPE html>", "no .safetensors file"),
        (GOOD.replace(b"I64", b"X64"), 'tensor "x": tensord has no dtype "X64"'),
        (GOOD.replace(b"[3]", b"[4]"), "span the 32 bytes"),
        (struct.pack("<Q", 10**6) + b"[" * 10**6, "not a JSON object"),
    ],
    ids=lambda it: it if isinstance(it, str) else "",
)
def test_a_bad_file_is_named_with_its_fault(connect, tmp_path, content, cause):
    (tmp_path / "t.safetensors").write_bytes(content)
    with pytest.raises(tensord.Error, match=cause):
        connect().run_model("t.safetensors")
