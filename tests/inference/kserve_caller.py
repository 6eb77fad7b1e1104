"""Usage: kserve_caller.py GRPC_ADDRESS HTTP_ADDRESS. Prints what KServe's clients get."""

import asyncio
import sys

import numpy as np
from kserve import InferenceGRPCClient, InferenceRESTClient, InferInput, InferRequest, RESTConfig


def request(binary):
    x = InferInput("x", [1, 2], "FP32")
    x.set_data_from_numpy(np.array([[1, 2]], "f4"), binary_data=binary)
    return InferRequest("m", [x], request_id="1")


async def main(grpc_address, http_address):
    grpc, rest = InferenceGRPCClient(grpc_address), InferenceRESTClient(RESTConfig(protocol="v2"))
    url = f"http://{http_address}"
    print(await grpc.is_server_ready(), await grpc.is_model_ready("m"))
    print(
        await rest.is_server_live(url),
        await rest.is_server_ready(url),
        await rest.is_model_ready(url, "m"),
    )
    for binary in (False, True):
        for reply in (
            await grpc.infer(request(binary)),
            await rest.infer(url, request(binary), model_name="m"),
        ):
            print(reply.outputs[0].as_numpy().tolist())


asyncio.run(main(*sys.argv[1:]))
