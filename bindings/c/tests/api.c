// The C interface as a caller meets it. The argument is a folder in which to save a system.

#include <krylith.h>

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "expect.h"

// Solves a copy of `base` after one change to it.
#define CHANGE_IS_REFUSED(base, change, words)                                                                         \
    do {                                                                                                               \
        KrylithSystem changed = base;                                                                                  \
        changed.change;                                                                                                \
        REFUSED(krylith_solver_solve(solver, &changed, x, NULL), words);                                               \
    } while (0)

static const int32_t offsets[] = {0, 2, 4}, columns[] = {0, 1, 0, 1};
static const double values[] = {4, 1, 0, 4, -1, 0, 0, -1, -1, 0, 0, -1, 4, 0, 1, 4};
// Both right-hand sides are for x = 1 2 3 4. The well takes (x[0] + x[2]) / 2 from rows 1 and 3.
static const double rhs[] = {3, 4, 11, 17}, rhs_with_well[] = {3, 2, 11, 15};
static const int64_t cells[] = {1, 0};
static const double b[] = {1, 0, 1, 0}, c[] = {0, 1, 0, 1}, two = 2, half = 0.5;
static const KrylithWell well = {.perforations = 2, .equations = 1, .index_bits = 64, .cells = cells, .b = b, .c = c};
static const KrylithSystem plain = {.matrix = {2, 2, 4, 32, offsets, columns, values, false}, .rhs = rhs};

static KrylithSolver *solver;
static double x[4];

static KrylithReport solved(const KrylithSystem *system) {
    KrylithReport report;
    OK(krylith_solver_solve(solver, system, x, &report));
    EXPECT(report.converged && report.reduction <= 1e-12);
    for (int row = 0; row < 4; row++) {
        EXPECT(fabs(x[row] - (row + 1)) < 1e-10);
    }
    return report;
}

static KrylithSystem with_well(const KrylithWell *one) {
    return (KrylithSystem){.matrix = plain.matrix, .rhs = rhs_with_well, .wells = one, .well_count = 1};
}

static void each_form_of_matrix_gives_the_answer(void) {
    EXPECT(strstr(solved(&plain).device, "CPU"));
    const int64_t wide_offsets[] = {0, 3, 5, 7, 10}, wide_columns[] = {2, 1, 0, 1, 3, 0, 2, 1, 2, 3};
    const double scalars[] = {-1, 1, 4, 4, -1, -1, 4, -1, 1, 4};
    KrylithSystem system = {.matrix = {2, 4, 10, 64, wide_offsets, wide_columns, scalars, true}, .rhs = rhs};
    EXPECT(solved(&system).iterations > 0);
    system.preconditioner_matrix = &plain.matrix;
    solved(&system);
    system.from_guess = true;
    EXPECT(solved(&system).iterations == 0);
}

static void each_form_of_well_gives_the_answer(void) {
    KrylithWell dense = well, inverted = well, segmented = well;
    dense.d = &two;
    inverted.d_inverse = &half;
    const int64_t segments[] = {1, 1};
    const KrylithMatrix d = {1, 2, 4, 32, offsets, columns, (const double[]){1, 1, 1, 3}, false};
    segmented.d_segments = &d;
    segmented.segments = segments;
    const KrylithSystem systems[] = {with_well(&dense), with_well(&inverted), with_well(&segmented)};
    for (int form = 0; form < 3; form++) {
        solved(&systems[form]);
    }
    CHANGE_IS_REFUSED(systems[0], wells = &well, "well 0: give exactly one");
    segmented.segments = NULL;
    CHANGE_IS_REFUSED(systems[0], wells = &segmented, "`segments` is null");
    dense.cells = (const int64_t[]){0, -1};
    CHANGE_IS_REFUSED(systems[0], wells = &dense, "cell -1");
}

static void null_pointers_are_refused(void) {
    KrylithSolver *other = solver;
    const char *text;
    REFUSED(krylith_solver_create(NULL, &other), "`options` is null");
    EXPECT(other == NULL);
    REFUSED(krylith_solver_create("{}", NULL), "`solver` is null");
    REFUSED(krylith_solver_set_options(NULL, "{}"), "`solver` is null");
    REFUSED(krylith_solver_set_options(solver, NULL), "`options` is null");
    REFUSED(krylith_solver_solve(NULL, &plain, x, NULL), "`solver` is null");
    REFUSED(krylith_solver_solve(solver, NULL, x, NULL), "`system` is null");
    REFUSED(krylith_solver_solve(solver, &plain, NULL, NULL), "`x` is null");
    REFUSED(krylith_solver_report(NULL, KRYLITH_FORMAT_TEXT, &text), "`solver` is null");
    REFUSED(krylith_solver_statistics(solver, KRYLITH_FORMAT_TEXT, NULL), "`text` is null");
    REFUSED(krylith_system_save(NULL, "unused"), "`system` is null");
    REFUSED(krylith_system_save(&plain, NULL), "`folder` is null");
    CHANGE_IS_REFUSED(plain, rhs = NULL, "`rhs` is null");
    CHANGE_IS_REFUSED(plain, matrix.row_offsets = NULL, "`row_offsets` is null");
    CHANGE_IS_REFUSED(plain, matrix.columns = NULL, "`columns` is null");
    CHANGE_IS_REFUSED(plain, matrix.values = NULL, "`values` is null");
    CHANGE_IS_REFUSED(plain, well_count = 1, "`wells` is null");
    krylith_solver_destroy(NULL);
}

static void bad_systems_are_refused(void) {
    CHANGE_IS_REFUSED(plain, matrix.index_bits = 16, "32 or 64");
    CHANGE_IS_REFUSED(plain, matrix.block_size = 0, "block size");
    CHANGE_IS_REFUSED(plain, matrix.entries = SIZE_MAX, "too long");
    CHANGE_IS_REFUSED(plain, matrix.rows = SIZE_MAX, "too long");
    CHANGE_IS_REFUSED(plain, matrix.entries = 3, "row offset");
    CHANGE_IS_REFUSED(plain, matrix.columns = (const char *)columns + 1, "misaligned");
    CHANGE_IS_REFUSED(plain, matrix.columns = ((const int32_t[]){0, 1, 0, 2}), "column index 2");
    CHANGE_IS_REFUSED(plain, cpr_weights = ((const double[]){1, NAN, 1, 1}), "CPR weight at row 1");
    CHANGE_IS_REFUSED(plain, rhs = x, "overlaps");
    const char *text;
    REFUSED(krylith_solver_report(solver, KRYLITH_FORMAT_TEXT, &text), "no report");
}

static void options_change_one_by_one(void) {
    REFUSED(krylith_solver_set_options(solver, "{\"tolerance\": 1, \"tolerence\": 1}"), "unknown field `tolerence`");
    REFUSED(krylith_solver_set_options(solver, "{\"tolerance\": -1}"), "not negative");
    REFUSED(krylith_solver_set_options(solver, "{\"method\": \"qmr\"}"), "unknown variant");
    REFUSED(krylith_solver_set_options(solver, "[]"), "options");
    OK(krylith_solver_set_options(solver, "{\"method\": \"gmres\"}"));
    OK(krylith_solver_set_options(solver, "{\"preconditioner\": \"none\"}"));
    EXPECT(strcmp(solved(&plain).preconditioner, "none") == 0);
    const char *text;
    OK(krylith_solver_report(solver, KRYLITH_FORMAT_JSON, &text));
    EXPECT(strstr(text, "\"method\":\"gmres\",\"preconditioner\":\"none\""));
    REFUSED(krylith_solver_report(solver, 7, &text), "`format` is 7");
}

static void failed_solves_leave_the_solver_usable(void) {
    KrylithReport report;
    OK(krylith_solver_set_options(solver, "{\"max_iterations\": 1}"));
    FAILS(krylith_solver_solve(solver, &plain, x, &report), NOT_CONVERGED, "iteration-limit");
    EXPECT(!report.converged && report.iterations == 1 && report.reduction < 1);
    OK(krylith_solver_set_options(solver, "{\"max_iterations\": 100, \"backend\": \"gpu\", \"device\": \"absent\"}"));
    FAILS(krylith_solver_solve(solver, &plain, x, NULL), DEVICE_ERROR, "no device");
    OK(krylith_solver_set_options(solver, "{\"backend\": \"cpu\", \"device\": null}"));
    solved(&plain);
    const char *text;
    OK(krylith_solver_statistics(solver, KRYLITH_FORMAT_JSON, &text));
    EXPECT(strstr(text, "\"not_converged\":1"));
}

static void count_line(KrylithLogLevel level, const char *message, void *counts) {
    const char *text;
    EXPECT(*message);
    REFUSED(krylith_solver_statistics(solver, KRYLITH_FORMAT_TEXT, &text), "another call");
    ((int *)counts)[level]++;
}

static void the_log_follows_the_verbosity(void) {
    int counts[3] = {0};
    for (uint32_t verbosity = 0; verbosity < 3; verbosity++) {
        OK(krylith_set_log_callback(count_line, counts, verbosity));
        solved(&plain);
        EXPECT(counts[KRYLITH_LOG_LEVEL_INFO] == (int)verbosity);
        EXPECT((counts[KRYLITH_LOG_LEVEL_DEBUG] > 0) == (verbosity == 2));
    }
    OK(krylith_set_log_callback(NULL, NULL, 4));
    solved(&plain);
    EXPECT(counts[KRYLITH_LOG_LEVEL_INFO] == 2);
}

static void a_system_is_saved(const char *folder) {
    KrylithWell dense = well;
    dense.d = &two;
    const KrylithSystem system = with_well(&dense);
    OK(krylith_system_save(&system, folder));
    FAILS(krylith_system_save(&system, "/dev/null/folder"), FILE_ERROR, "/dev/null/folder");
}

/* Large enough for threads, which the child does not inherit. */
static void a_forked_child_makes_its_own_solver(void) {
    enum { ROWS = 150000 };
    static int32_t indices[ROWS + 1];
    static double ones[ROWS], x[ROWS];
    for (int32_t row = 0; row < ROWS; row++) {
        indices[row + 1] = row + 1;
        ones[row] = 1;
    }
    const KrylithSystem identity = {
        .matrix = {.block_size = 1, .rows = ROWS, .entries = ROWS, .index_bits = 32,
                   .row_offsets = indices, .columns = indices, .values = ones},
        .rhs = ones,
    };
    OK(krylith_solver_solve(solver, &identity, x, NULL));
    if (fork() == 0) {
        alarm(60);
        REFUSED(krylith_solver_solve(solver, &identity, x, NULL), "fork");
        OK(krylith_solver_create("{\"backend\": \"cpu\"}", &solver));
        OK(krylith_solver_solve(solver, &identity, x, NULL));
        _exit(0);
    }
    int status;
    EXPECT(wait(&status) > 0 && status == 0);
}

int main(int count, char **arguments) {
    EXPECT(count == 2);
    OK(krylith_solver_create("{\"backend\": \"cpu\", \"tolerance\": 1e-12}", &solver));
    each_form_of_matrix_gives_the_answer();
    each_form_of_well_gives_the_answer();
    null_pointers_are_refused();
    bad_systems_are_refused();
    options_change_one_by_one();
    failed_solves_leave_the_solver_usable();
    the_log_follows_the_verbosity();
    a_system_is_saved(arguments[1]);
    a_forked_child_makes_its_own_solver();
    krylith_solver_destroy(solver);
    return 0;
}
