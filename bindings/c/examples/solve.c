// Solves two cells with two unknowns each, and then the same pattern with new values.
//
//     cc solve.c $(pkg-config --cflags --libs krylith)

#include <krylith.h>

#include <stdio.h>

static void print_line(KrylithLogLevel level, const char *message, void *stream) {
    fprintf(stream, "%s%s\n", level == KRYLITH_LOG_LEVEL_WARNING ? "warning: " : "", message);
}

int main(void) {
    const int32_t row_offsets[] = {0, 2, 4}, columns[] = {0, 1, 0, 1};
    double values[] = {4, 1, 0, 4, /**/ -1, 0, 0, -1, /**/ -1, 0, 0, -1, /**/ 4, 0, 1, 4};
    const double rhs[] = {4, 3, 3, 4};
    double x[4];
    const KrylithSystem system = {
        .matrix = {.block_size = 2, .rows = 2, .entries = 4, .index_bits = 32,
                   .row_offsets = row_offsets, .columns = columns, .values = values},
        .rhs = rhs,
    };

    krylith_set_log_callback(print_line, stderr, 1);
    KrylithSolver *solver;
    KrylithStatus status = krylith_solver_create("{\"tolerance\": 1e-10}", &solver);
    for (int step = 0; step < 2 && status == KRYLITH_STATUS_OK; step++) {
        status = krylith_solver_solve(solver, &system, x, NULL);
        if (status == KRYLITH_STATUS_OK) {
            printf("x = %.4f %.4f %.4f %.4f\n", x[0], x[1], x[2], x[3]);
        }
        values[0] += 1;
    }
    if (status != KRYLITH_STATUS_OK) {
        fprintf(stderr, "error: %s\n", krylith_last_error());
    }
    krylith_solver_destroy(solver);
    return status;
}
