"""Tensors past protobuf's 2 GiB."""

import numpy as np
import pytest
import tensord


@pytest.mark.huge
def test_two_and_a_half_gib_go_in_and_come_out(start_server):
    x = np.arange(5 << 27, dtype="i4")
    # The call goes through a session, which may take four fifths of the budget.
    with tensord.Client(start_server("--memory_limit=6400MiB").address) as client:
        y = client.run("Neg", x=x)
    y += x
    assert y.shape == x.shape and not y.any()
