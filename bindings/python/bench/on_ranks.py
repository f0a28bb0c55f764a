"""Times steps on the ranks of `mpirun`, each with a consecutive range of a BSR system's rows.

python on_ranks.py PREFIX --unpack SYSTEM       once, from SYSTEM.npz and SYSTEM-rhs.npy
mpirun -np 16 python on_ranks.py PREFIX cpu     with -np 1, one process and all its threads
"""

import argparse
import resource
import time

import numpy as np
import scipy.sparse as sp
from mpi4py import MPI

import krylith


def unpack(prefix: str, owners: str | None, out: str) -> None:
    A, b = sp.bsr_array(sp.load_npz(f"{prefix}.npz")), np.load(f"{prefix}-rhs.npy")
    size, cells = A.data.shape[1], len(A.indptr) - 1
    order = np.argsort(np.load(owners), kind="stable") if owners else np.arange(cells)
    # Each block's place, counted from 1, as the value of a scalar matrix.
    places = sp.csr_array((np.arange(1, len(A.indices) + 1), A.indices, A.indptr))[order][:, order]
    places.sort_indices()
    arrays = {"data": A.data[places.data - 1], "indices": places.indices, "indptr": places.indptr}
    np.save(f"{out}-b.npy", b.reshape(cells, size)[order].ravel())
    for name, array in arrays.items():
        np.save(f"{out}-{name}.npy", array)


def own_rows(prefix: str, comm: MPI.Comm) -> tuple[sp.bsr_array, np.ndarray]:
    def part(name: str, start: int, end: int) -> np.ndarray:
        # A mapped file would count as this rank's memory.
        whole = np.load(f"{prefix}-{name}.npy", mmap_mode="r")
        offset, row = whole.offset + start * whole.strides[0], whole.shape[1:]
        count = (end - start) * int(np.prod(row))
        return np.fromfile(whole.filename, whole.dtype, count, offset=offset).reshape(-1, *row)

    offsets = np.load(f"{prefix}-indptr.npy")
    first, end = (rank * (len(offsets) - 1) // comm.size for rank in (comm.rank, comm.rank + 1))
    data, indices = (part(name, int(offsets[first]), int(offsets[end])) for name in ("data", "indices"))
    size = data.shape[1]
    shape = ((end - first) * size, (len(offsets) - 1) * size)
    A = sp.bsr_array((data, indices, offsets[first : end + 1] - offsets[first]), shape)
    return A, part("b", first * size, end * size)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prefix")
    parser.add_argument("backend", nargs="?", default="auto")
    parser.add_argument("--unpack", metavar="SYSTEM")
    parser.add_argument("--owners", help="with --unpack: sorts the cells by the ranks in this .npy file")
    parser.add_argument("--steps", type=int, default=15)
    arguments, comm = parser.parse_args(), MPI.COMM_WORLD
    if arguments.unpack:
        unpack(arguments.unpack, arguments.owners, arguments.prefix)
        return
    A, b = own_rows(arguments.prefix, comm)
    solver = krylith.Solver(comm=comm if comm.size > 1 else None, backend=arguments.backend)
    for rtol in (1e-2, 1e-6):
        times, reports = [], []
        for _ in range(arguments.steps):
            comm.Barrier()
            start = time.perf_counter()
            reports.append(solver.solve(A, b, rtol=rtol)[1])
            times.append(1e3 * comm.allreduce(time.perf_counter() - start, MPI.MAX))
        megabytes = comm.allreduce(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, MPI.MAX) / 1024
        if comm.rank == 0:
            phases = ", ".join(f"{phase} {ms:.1f}" for phase, ms in reports[-1].ms.items())
            print(
                f"{rtol:g}: {np.median(times):.2f} ms, {reports[-1].iterations:g} iterations, first {times[0]:.0f} ms,",
                f"peak {megabytes:.0f} MB on {reports[-1].device} ({phases})",
            )


if __name__ == "__main__":
    main()
