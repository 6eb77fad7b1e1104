"""Usage: seeds.py FOLDER. Writes small images and tables there, as the file fuzzer's seeds."""

import sys
from pathlib import Path

import numpy as np
from PIL import Image
from safetensors.numpy import save_file

folder = Path(sys.argv[1])
pixels = np.random.default_rng(0).integers(256, size=(9, 11, 3), dtype="u1")
image = Image.fromarray(pixels)

for mode in ("L", "RGB", "CMYK"):
    image.convert(mode).save(folder / f"{mode}.jpg")
    image.convert(mode).save(folder / f"{mode}-progressive.jpg", progressive=True)
# Without compression, a changed byte is a changed pixel or filter.
for mode in ("1", "L", "LA", "P", "RGB", "RGBA"):
    image.convert(mode).save(folder / f"{mode}.png", compress_level=0)
image.convert("P").save(folder / "transparent.png", transparency=0)
Image.fromarray(pixels[..., 0].astype("u2")).save(folder / "16-bit.png")

tables = {dtype: pixels[:2, :3, 0].astype(dtype) for dtype in ("bool", "int8", "float16", "uint64")}
tables |= {"scalar": np.array(1.0), "empty": np.zeros((0, 2), "f4")}
for name, table in tables.items():
    np.save(folder / f"{name}.npy", table)
    save_file({name: table}, folder / f"{name}.safetensors")
np.save(folder / "by-columns.npy", np.asfortranarray(pixels[:2]))
save_file(tables, folder / "all.safetensors", metadata={"format": "np"})
