// Solves a chain of cells, of which each rank owns a stretch. It is given in both forms, and the solution is 0 1 2 ...
//
//     mpicc mpi.c $(pkg-config --cflags --libs krylith) && mpirun -n 3 ./a.out

#include <krylith_mpi.h>

#include <stdio.h>

enum { OWN = 100 };

static void check(KrylithStatus status) {
    // Every rank gets the same status and the same message.
    if (status != KRYLITH_STATUS_OK) {
        fprintf(stderr, "error: %s\n", krylith_last_error());
        MPI_Abort(MPI_COMM_WORLD, status);
    }
}

int main(int argc, char **argv) {
    int rank, size;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);

    const int64_t first = (int64_t)rank * OWN, cells = (int64_t)size * OWN;
    int64_t row_offsets[OWN + 1] = {0}, columns[3 * OWN];
    double values[3 * OWN], rhs[OWN] = {0}, x[OWN + 2];
    size_t entries = 0;
    for (int row = 0; row < OWN; row++) {
        for (int64_t column = first + row - 1; column <= first + row + 1; column++) {
            if (column >= 0 && column < cells) {
                columns[entries] = column;
                values[entries] = column == first + row ? 2.01 : -1;
                rhs[row] += values[entries++] * (double)column;
            }
        }
        row_offsets[row + 1] = (int64_t)entries;
    }
    const KrylithSystem system = {
        .matrix = {.block_size = 1, .rows = OWN, .entries = entries, .index_bits = 64,
                   .row_offsets = row_offsets, .columns = columns, .values = values},
        .rhs = rhs,
    };

    KrylithSolver *solver;
    check(krylith_solver_create_mpi("{\"tolerance\": 1e-12}", MPI_COMM_WORLD, &solver));

    // Own rows with global columns, as PETSc and hypre take them.
    check(krylith_solver_solve(solver, &system, x, NULL));
    printf("rank %d, global columns: x ends with %.3f\n", rank, x[OWN - 1]);

    // The same with local columns. The cell before the stretch and the one after it are ghosts, and come last.
    const int32_t own_first = 0, own_last = OWN - 1, before = OWN, after = OWN + (rank > 0);
    for (size_t entry = 0; entry < entries; entry++) {
        const int64_t local = columns[entry] - first;
        columns[entry] = local < 0 ? before : local < OWN ? local : after;
    }
    KrylithNeighbour neighbours[2];
    KrylithDistribution distribution = {.has_local_columns = true, .neighbours = neighbours};
    if (rank > 0) {
        neighbours[distribution.neighbour_count++] = (KrylithNeighbour){rank - 1, 1, 1, &own_first, &before};
    }
    if (rank + 1 < size) {
        neighbours[distribution.neighbour_count++] = (KrylithNeighbour){rank + 1, 1, 1, &own_last, &after};
    }
    check(krylith_solver_solve_distributed(solver, &system, &distribution, x, NULL));
    printf("rank %d, local columns: x ends with %.3f\n", rank, x[OWN - 1]);

    krylith_solver_destroy(solver);
    return MPI_Finalize();
}
