"""Compile a peer's source, once, and load it."""

import ctypes
import subprocess
import tempfile
from pathlib import Path


def load(compiler: str, source: str, flags: list[str]) -> ctypes.CDLL:
    library = Path(tempfile.gettempdir()) / f"lib{Path(source).stem}.so"
    if not library.exists():
        subprocess.run([compiler, Path(__file__).with_name(source), "-o", library, "-shared", "-w", *flags], check=True)
    return ctypes.CDLL(str(library))
