"""Addresses, security, timeouts, replicas and asyncio."""

import asyncio
import signal
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tensord

from tests.support.programs import free_port, wait_until

# About 10^13 operations.
ENDLESS = {
    "x": np.ones((1, 2000, 2000, 1), "f4"),
    "filter": np.ones((999, 999, 1, 1), "f4"),
    "strides": 1,
    "pad": "same",
}


def works(client):
    return client.run("Minimum", a=[1, 5, 3], b=2).tolist() == [1, 2, 2]


def test_the_address_comes_from_the_environment(server, monkeypatch):
    monkeypatch.setenv("TENSORD_ADDRESS", server.address)
    assert works(tensord.Client())


def test_no_server():
    address = f"127.0.0.1:{free_port()}"
    with pytest.raises(tensord.UnavailableError, match=address):
        works(tensord.Client(address))


def test_tls_and_token(start_server, certs, other_certs, tmp_path):
    (tmp_path / "token").write_text("secret\n")
    flags = [*certs.server_flags, f"--tls_client_ca={certs.ca}", f"--token_file={tmp_path}/token"]
    address = start_server(*flags).address
    tls = tensord.Tls(certs.ca, certs.client.cert, certs.client.key)
    with tensord.Client(address, tls=tls, token="secret\n") as client, client.session() as session:
        assert works(client)
        assert session.put(7).numpy() == 7
    with pytest.raises(tensord.UnauthenticatedError):
        works(tensord.Client(address, tls=tls, token="guess"))
    for wrong in [False, tensord.Tls(certs.ca), tensord.Tls(other_certs.ca, tls.cert, tls.key)]:
        with pytest.raises(tensord.UnavailableError):
            works(tensord.Client(address, tls=wrong, token="secret"))


def test_timeouts(start_server):
    with tensord.Client(start_server().address) as client:
        with pytest.raises(tensord.DeadlineExceededError):
            client.run("Conv2D", **ENDLESS, timeout=0.3)
        with client.session() as session, pytest.raises(TimeoutError):
            session.run("Conv2D", **ENDLESS).numpy(timeout=0.3)
        wait_until(lambda: client.server_info().memory_used_bytes == 0, "the work to stop")


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
def test_losing_a_replica_loses_no_call(start_server, how):
    replicas = [start_server("--workers=1") for _ in range(3)]
    x = np.ones(1 << 20, "f4")
    with tensord.Client("ipv4:" + ",".join(replica.address for replica in replicas)) as client:

        def call(number):
            if number == 30:
                replicas[0].process.send_signal(how)
            return (client.run("Add", a=x, b=number) == number + 1).all()

        with ThreadPoolExecutor(4) as threads:
            assert all(threads.map(call, range(90)))
    replicas[0].process.wait()


def test_a_call_outlasts_a_restart(start_server):
    server = start_server()
    with tensord.Client(server.address) as client, ThreadPoolExecutor(1) as threads:
        assert works(client)
        server.stop(signal.SIGKILL)
        call = threads.submit(works, client)
        start_server(f"--listen={server.address}")
        assert call.result()


def test_asyncio(start_server, tmp_path):
    graph = tensord.Graph()
    graph.output(y=graph.input("x", "i4", []) * 2)
    graph.save(tmp_path / "double.json")
    address = start_server(f"--models={tmp_path}", "--max_request_size=1MiB").address

    async def main():
        async with tensord.AsyncClient(address) as client:
            results = await asyncio.gather(*(client.run("Neg", x=i) for i in range(200)))
            assert results == [-i for i in range(200)]
            assert (await client.run("Sum", x=np.ones(1 << 20))) == 1 << 20
            assert (await client.run_graph(graph, x=2))["y"] == 4
            assert (await client.run_model("double", x=3))["y"] == 6
            with pytest.raises(tensord.InvalidArgumentError, match="broadcast"):
                await client.run("Add", a=[1, 2], b=[1, 2, 3])
            async with client.session() as session:
                x = await session.put([1.0, -2.0])
                assert (await session.read((x * 2).relu())).tolist() == [2, 0]

    asyncio.run(main())


def test_cancelling_a_task_stops_its_work(start_server):
    async def used(client):
        return (await client.server_info()).memory_used_bytes

    async def main():
        async with tensord.AsyncClient(start_server().address) as client:
            task = asyncio.create_task(client.run("Conv2D", **ENDLESS))
            while await used(client) < 30 << 20:
                await asyncio.sleep(0.05)
            task.cancel()
            while await used(client) > 0:
                await asyncio.sleep(0.05)

    asyncio.run(asyncio.wait_for(main(), 60))
