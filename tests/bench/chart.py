"""Draws how many times as fast as the best peer each case is."""


def draw(series, path):
    """`series` maps a title to {case: speed-up}."""
    import matplotlib.pyplot as plt

    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "tensord", "font.size": 8})
    first = next(iter(series.values()))
    names = sorted(first, key=first.get)
    figure, axes = plt.subplots(figsize=(8, 1 + 0.17 * len(names)), layout="constrained")
    for (title, speedups), marker in zip(series.items(), "ox", strict=False):
        axes.plot([speedups[name] for name in names], names, marker, label=title, markersize=4)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter("{x:g}")
    axes.set_xlabel("Times as fast as the best of NumPy, PyTorch and ONNX Runtime")
    axes.margins(y=0.01)
    axes.grid(alpha=0.25)
    axes.legend(loc="lower right")
    figure.savefig(path, metadata={"Date": None, "Creator": None})
