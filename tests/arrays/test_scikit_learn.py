"""scikit-learn's dispatch on resident tensors. SciPy needs a variable before it is imported."""

import sys

import pytest

from tests.support import programs

PROGRAM = """
import numpy as np, sklearn, tensord
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import Ridge

rng = np.random.default_rng(0)
x = rng.standard_normal((200, 6))
y = (x @ rng.standard_normal(6)).round().clip(-1, 1)
def fitted(x, y):
    model = {}.fit(x, y)
    return (model.predict if hasattr(model, "predict") else model.transform)(x)

want = fitted(x, y)
with tensord.Client().session() as session, sklearn.config_context(array_api_dispatch=True):
    got = fitted(session.put(x), session.put(y))
    assert isinstance(got, tensord.Tensor)
    np.testing.assert_allclose(got, want, atol=1e-9)
"""


@pytest.mark.parametrize(
    "model", ["Ridge(solver='svd')", "LinearDiscriminantAnalysis()", "PCA(3, svd_solver='full')"]
)
def test_it_fits_and_predicts(server, model):
    environment = {
        "SCIPY_ARRAY_API": "1",
        "TENSORD_ADDRESS": server.address,
        "PYTHONPATH": programs.ROOT / "client/python",
    }
    result = programs.run(sys.executable, "-c", PROGRAM.format(model), env=environment)
    assert result.returncode == 0, result.stderr
