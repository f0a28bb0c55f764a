// The C interface under mpirun, on any number of ranks.

#include <krylith_mpi.h>

#include <math.h>

#include "expect.h"

// Enough for messages that MPI sends only once they are awaited.
enum { CELLS = 3000 };

static int rank, size;
static KrylithSolver *solver;

// A rank's part of a ring of cells with two unknowns each, whose solution is `exact`.
static struct {
    int32_t global[CELLS], local[CELLS], offsets[CELLS + 1], columns[3 * CELLS];
    double values[12 * CELLS], rhs[2 * CELLS], x[2 * CELLS];
    int own, known;
    KrylithSystem system;
} part;

static double exact(int cell, int unknown) {
    return cell % 7 + unknown + 1;
}

// The first of several ranks owns nothing.
static int in_ranges(int cell) {
    return size == 1 ? 0 : 1 + cell * (size - 1) / CELLS;
}

static int in_turns(int cell) {
    return cell % size;
}

static int know(int cell) {
    if (part.local[cell] < 0) {
        part.global[part.local[cell] = part.known++] = cell;
    }
    return part.local[cell];
}

static void assemble(int (*owner)(int), bool has_local_columns) {
    memset(&part, 0, sizeof part);
    memset(part.local, -1, sizeof part.local);
    for (int cell = 0; cell < CELLS; cell++) {
        part.own += owner(cell) == rank && know(cell) >= 0;
    }
    for (int entry = 0; entry < 3 * part.own; entry++) {
        const int row = entry / 3, cell = (part.global[row] + CELLS + entry % 3 - 1) % CELLS;
        part.columns[entry] = has_local_columns ? know(cell) : cell;
        part.offsets[row + 1] = entry + 1;
        for (int at = 0; at < 4; at++) {
            const double blocks[3][4] = {{-1, 0, -0.1, -0.5}, {2.5, 0.1, 0.2, 3}, {-1.2, 0, 0, -0.1}};
            part.values[4 * entry + at] = blocks[entry % 3][at];
            part.rhs[2 * row + at / 2] += blocks[entry % 3][at] * exact(cell, at % 2);
        }
    }
    const size_t rows = (size_t)part.own;
    part.system.matrix = (KrylithMatrix){2, rows, 3 * rows, 32, part.offsets, part.columns, part.values, false};
    part.system.rhs = part.rhs;
}

// Of own cells and of ghosts.
static void expect_solution(void) {
    for (int at = 0; at < 2 * part.known; at++) {
        EXPECT(fabs(part.x[at] - exact(part.global[at / 2], at % 2)) < 1e-7);
    }
}

static void global_columns(void) {
    assemble(in_ranges, false);
    KrylithReport report;
    OK(krylith_solver_solve(solver, &part.system, part.own ? part.x : NULL, &report));
    expect_solution();
    double most;
    MPI_Allreduce(&report.reduction, &most, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    EXPECT(report.converged && report.reduction == most);
}

// One well perforates each rank's first cell, and each rank also has a whole well there.
static void local_columns_and_wells(void) {
    assemble(in_turns, true);
    static int32_t lists[2][2 * CELLS];
    KrylithNeighbour neighbours[2];
    const int64_t ids[] = {-1, 7};
    KrylithDistribution distribution = {true, neighbours, 0, ids};
    for (int other = 0; other < size; other++) {
        int32_t *send = lists[distribution.neighbour_count % 2], *receive = send + CELLS;
        size_t sent = 0, received = 0;
        for (int cell = 0; cell < CELLS && other != rank; cell++) {
            const bool touches = in_turns((cell + 1) % CELLS) == other || in_turns((cell + CELLS - 1) % CELLS) == other;
            if (in_turns(cell) == rank && touches) {
                send[sent++] = part.local[cell];
            } else if (in_turns(cell) == other && part.local[cell] >= 0) {
                receive[received++] = part.local[cell];
            }
        }
        if (sent > 0) {
            neighbours[distribution.neighbour_count++] = (KrylithNeighbour){other, sent, received, send, receive};
        }
    }
    const int32_t first = 0;
    const double b[] = {1, 0}, c[] = {0, 1}, d = -4;
    const KrylithWell well = {.perforations = 1, .equations = 1, .index_bits = 32, .cells = &first, .b = b, .c = c, .d = &d};
    const KrylithWell wells[] = {well, well};
    part.system.wells = wells;
    part.system.well_count = 2;
    for (int other = 0; other < size; other++) {
        part.rhs[1] -= (other == rank ? 2 : 1) * exact(other, 0) / d;
    }
    OK(krylith_solver_solve_distributed(solver, &part.system, &distribution, part.x, NULL));
    expect_solution();

    if (size > 1) {
        neighbours[0].send_count -= rank == 0;
        REFUSED(krylith_solver_solve_distributed(solver, &part.system, &distribution, part.x, NULL), "neighbour");
        neighbours[0].receive = rank == 1 ? NULL : neighbours[0].receive;
        REFUSED(krylith_solver_solve_distributed(solver, &part.system, &distribution, part.x, NULL), "rank 1: `receive`");
    }
}

// Every rank hears of the last one's fault, by its number if there are several.
static const char *from_last(const char *cause) {
    static char text[80];
    snprintf(text, sizeof text, "rank %d: %s", size - 1, cause);
    return size > 1 ? text : cause;
}

static void faults_of_one_rank(void) {
    const bool is_last = rank == size - 1;
    const char *const options = "{\"sweeps\": 2}";
    KrylithSolver *other = solver;
    REFUSED(krylith_solver_create_mpi(is_last ? "{" : options, MPI_COMM_WORLD, &other), from_last("options: EOF"));
    EXPECT(other == NULL);
    REFUSED(krylith_solver_create_mpi(is_last ? NULL : options, MPI_COMM_WORLD, &other), from_last("`options` is null"));
    REFUSED(krylith_solver_create_mpi(options, MPI_COMM_WORLD, is_last ? NULL : &other), from_last("`solver` is null"));
    REFUSED(krylith_solver_create_mpi(options, MPI_COMM_NULL, &other), "the communicator is null");
    REFUSED(krylith_solver_set_options(solver, is_last ? "{\"a\": 1}" : options), from_last("options: unknown field"));
    REFUSED(krylith_solver_set_options(solver, is_last ? "{\"tolerance\": -1}" : options), "the tolerance is -1");

    assemble(in_ranges, false);
    REFUSED(krylith_solver_solve(solver, is_last ? NULL : &part.system, part.x, NULL), from_last("`system` is null"));
    REFUSED(krylith_solver_solve(solver, &part.system, is_last ? part.rhs : part.x, NULL), from_last("`rhs` overlaps"));
    const KrylithDistribution stray = {.neighbour_count = is_last};
    REFUSED(krylith_solver_solve_distributed(solver, &part.system, &stray, part.x, NULL), from_last("`neighbours` go"));
    part.rhs[0] = is_last ? NAN : part.rhs[0];
    REFUSED(krylith_solver_solve(solver, &part.system, part.x, NULL), from_last(""));
}

static int destroyed;

static void count_destroyed(void *context) {
    ++*(int *)context;
}

static int send_nothing(void *context, int to, const void *bytes, size_t length, uint64_t *request) {
    (void)context, (void)to, (void)bytes, (void)length, (void)request;
    return 42;
}

static void faulty_communicators(void) {
    KrylithCommunicator faulty = {.context = &destroyed, .rank = 2, .size = 2, .destroy = count_destroyed};
    KrylithSolver *other;
    REFUSED(krylith_solver_create_distributed("{}", &faulty, &other), "rank 2 of 2");
    faulty.rank = 0;
    REFUSED(krylith_solver_create_distributed("{}", &faulty, &other), "needs `send`");
    faulty = (KrylithCommunicator){&destroyed, 0, 2, 0, send_nothing, krylith_mpi_test_, krylith_mpi_probe_,
                                   krylith_mpi_receive_, count_destroyed};
    FAILS(krylith_solver_create_distributed("{}", &faulty, &other), COMMUNICATION_ERROR, "the code 42");
    EXPECT(destroyed == 3);
}

int main(int argc, char **argv) {
    REFUSED(krylith_solver_create_mpi("{}", MPI_COMM_WORLD, &solver), "MPI is not running");
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    OK(krylith_solver_create_mpi("{\"tolerance\": 1e-11, \"backend\": \"cpu\"}", MPI_COMM_WORLD, &solver));

    // A message of the program's own, which the solver must leave alone.
    MPI_Request request;
    int previous;
    MPI_Isend(&rank, 1, MPI_INT, (rank + 1) % size, 0, MPI_COMM_WORLD, &request);
    local_columns_and_wells();
    faults_of_one_rank();
    global_columns();
    faulty_communicators();
    MPI_Recv(&previous, 1, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    EXPECT((previous + 1) % size == rank);

    MPI_Finalize();
    krylith_solver_destroy(solver);
    return 0;
}
