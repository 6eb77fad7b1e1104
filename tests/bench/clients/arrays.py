"""The same programs on NumPy's namespace and a session's, with 1,000,000 × 64 floats."""

import functools

import numpy as np
import tensord

from tests.bench import programs, timing


def k_means(xp, points, centres, steps=3):
    for _ in range(steps):
        distances = xp.sum(centres * centres, axis=1) - 2 * (points @ centres.T)
        nearest = xp.argmin(distances, axis=1)
        members = xp.astype(nearest[:, None] == xp.arange(centres.shape[0]), xp.float32)
        centres = (members.T @ points) / xp.sum(members, axis=0)[:, None]
    return np.asarray(centres)


def top_k(xp, points, query, k=10):
    scores = points @ query
    return np.asarray(scores[xp.argsort(-scores)[:k]])


def measure(options):
    points = np.random.default_rng(0).standard_normal((1_000_000, 64), "f4")
    with programs.tensord() as server, tensord.Client(server.address).session() as session:
        resident = session.put(points)
        for name, program, start in [
            ("k-means, 3 steps with 16 centres", k_means, points[:16]),
            ("The 10 nearest", top_k, points[0]),
        ]:
            ours = functools.partial(program, session.namespace, resident, session.put(start))
            theirs = functools.partial(program, np, points, start)
            np.testing.assert_allclose(ours(), theirs(), atol=1e-3)
            seconds = timing.medians(options.rounds, ours, theirs)
            yield {"name": name, "ours": seconds[0], "peers": {"NumPy": seconds[1]}}
