"""Runs mobilenet.py, since TensorFlow cannot share a Python with the other peers."""

import json
import os
import subprocess


def measure(options):
    for threads in 1, 2:
        command = [os.environ["TENSORFLOW_PYTHON"], "-m", "tests.bench.models.mobilenet"]
        printed = subprocess.check_output(
            [*command, str(threads), str(options.rounds)],
            env=os.environ | {"TF_CPP_MIN_LOG_LEVEL": "2"},
        )
        yield json.loads(printed)
