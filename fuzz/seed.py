#!/usr/bin/env python3
"""Write a small file of each kind that the readers accept into fuzz/corpus. It needs SciPy."""

import gzip
import io
import json
import zipfile
from pathlib import Path

import numpy as np
import scipy.io
import scipy.sparse as sp


def save(target: str, name: str, content: bytes) -> None:
    folder = Path(__file__).parent / "corpus" / target
    folder.mkdir(parents=True, exist_ok=True)
    (folder / name).write_bytes(content)


lower = np.tril(np.arange(16.0).reshape(4, 4) % 3, -1)
for index, dense in enumerate([lower, lower + lower.T, lower - lower.T, lower[:, :1]]):
    for layout, matrix in [("array", dense), ("coordinate", sp.coo_array(dense))]:
        scipy.io.mmwrite(out := io.BytesIO(), matrix, comment=" ISTL_STRUCT blocked 2 2")
        save("files", f"{layout}{index}", out.getvalue())
        save("files", f"{layout}{index}.gz", gzip.compress(out.getvalue()))
for item_type in ["<f8", ">f4", "<i2"]:
    np.save(out := io.BytesIO(), lower[0].astype(item_type))
    save("files", item_type[1:], out.getvalue())
for layout in ["bsr", "csr", "csc", "coo", "dia"]:
    sp.save_npz(out := io.BytesIO(), sp.bsr_array(lower, blocksize=(2, 2)).asformat(layout))
    save("files", layout, out.getvalue())
    archive = zipfile.ZipFile(out)
    save("npz", layout, b"".join(f"@@{name}=".encode() + archive.read(name) for name in archive.namelist()))
for d in ["d", "d_inverse"]:
    for size in [1, 2]:
        well = {"cells": [0, 2], "b": [[[2] * size]] * 2, "c": [[[1] * size]] * 2}
        wells = [{**well, d: [[2]], "name": "a"}, {**well, d: [[1, 0], [-1, 2]], "segments": [0, 1]}]
        save("wells", f"{d}{size}", json.dumps({"wells": wells}).encode())
