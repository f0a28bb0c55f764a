"""Puts the shaders that export.rs wrote through each platform's compiler. `.ci/shaders` prepares the tools."""

import argparse
import os
import re
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

HERE = Path(__file__).resolve().parent
# Enough shaders to pay for the start of a compiler, and few enough to share the slow ones among the cores.
BATCH = 16


class Rejected(Exception):
    """What a compiler has against a batch of shaders."""


def run(command: list[str | Path], **environment: str) -> str:
    """Returns all that the command prints."""
    done = subprocess.run(
        command,
        env=os.environ | environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
        check=False,
    )
    if done.returncode != 0:
        raise Rejected(f"{command[0]} ended with status {done.returncode}:\n{done.stdout[-4000:]}")
    return done.stdout


def fxc(shaders: list[Path]) -> None:
    run(["wine", "hlsl.exe", "fxc", "fxc.dll", *shaders])


def dxc(shaders: list[Path]) -> None:
    run(["wine", "hlsl.exe", "dxc", "dxcompiler.dll", *shaders])


def tint(shaders: list[Path]) -> None:
    run(["node", "tint.mjs", *shaders])


def radv(shaders: list[Path]) -> None:
    """On RDNA a workgroup spans two caches, so a load that may follow another thread's store must bypass them."""
    log = run(
        ["./radv", *shaders],
        VK_ICD_FILENAMES=str(next(Path("/usr/share/vulkan/icd.d").glob("radeon_icd*.json"))),
        RADV_FORCE_FAMILY="navi21",
        RADV_DEBUG="shaders,nocache",
    )
    for shader, listing in zip(shaders, log.split("\ncompiling ")[1:], strict=True):
        if not re.search(r"buffer_(store|atomic).* storage:buffer", listing):
            raise Rejected(f"{shader}: RADV's listing shows no store, so it is not in the form that this check reads")
        if re.search(r"p_barrier storage:\S*buffer", listing):
            # The compiler may reorder the loads from buffers that the shader never writes, and only those.
            loads = [load for load in re.findall(r"buffer_load.* storage:buffer.*", listing) if "reorder" not in load]
            if cached := [load for load in loads if "glc dlc" not in load]:
                raise Rejected(
                    f"{shader}: with a storageBarrier, each buffer that it rereads needs @coherent:\n{cached[0]}"
                )


def fast_math(shaders: list[Path]) -> None:
    """Metal takes every float for finite, and so drops each test for NaN or infinity that it recognises.

    Without fast math, LLVM rewrites the tests that it recognises into a few forms, and keeps them.
    """
    tests = r"fcmp (ord|uno) .*|call .*@llvm\.is\.fpclass.*|fcmp .* 0x[7F]FF0000000000000.*"
    flags = ["-x", "c++", "-std=c++17", "-cl-single-precision-constant", "-w", "-O2", f"-I{HERE / 'metal'}"]
    for shader in shaders:
        code = run(["clang++-19", *flags, "-S", "-emit-llvm", "-o", "-", shader])
        if test := re.search(tests, code):
            raise Rejected(f"{shader}: fast math removes this test for NaN or infinity:\n{test[0]}")


Check = Callable[[list[Path]], None]
ENDINGS: dict[Check, str] = {fxc: "fxc.hlsl", dxc: "dxc.hlsl", tint: "wgsl", radv: "spv", fast_math: "metal"}


def passes(check: Check) -> bool:
    variants = sorted(Path("shaders").glob(f"*.{ENDINGS[check]}"))
    distinct = list({variant.read_bytes(): variant for variant in variants}.values())
    start = time.monotonic()
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        batches = [pool.submit(check, distinct[at : at + BATCH]) for at in range(0, len(distinct), BATCH)]
    failures = [failure for batch in batches if (failure := batch.exception())]
    for failure in failures:
        print(failure)
    passed = bool(variants) and not failures
    counts = f"{len(variants)} variants, {len(distinct)} distinct, {time.monotonic() - start:.0f} s"
    print(f"{check.__name__}: {'ok' if passed else 'FAILED'} ({counts})", flush=True)
    return passed


def main() -> None:
    checks = {check.__name__: check for check in ENDINGS}
    parser = argparse.ArgumentParser(prog=".ci/shaders")
    parser.add_argument("checks", nargs="*", help=f"any of {', '.join(checks)}; by default all")
    names = parser.parse_args().checks or checks
    if unknown := set(names) - set(checks):
        parser.error(f"there is no check named {', '.join(unknown)}")
    verdicts = [passes(checks[name]) for name in names]
    sys.exit(not all(verdicts))


if __name__ == "__main__":
    main()
