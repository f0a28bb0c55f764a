/* Krylith, a block-sparse linear solver for any GPU and the CPU. SPDX-License-Identifier: MIT OR Apache-2.0
 *
 * Every array is borrowed for the length of one call. A pointer may be null only where its comment says so, or where
 * its array is empty. Zero a struct before filling it in: zero is the default of each optional field. */

#ifndef KRYLITH_H
#define KRYLITH_H

/* Generated from src/ by `cbindgen -c cbindgen.toml -o include/krylith.h src/lib.rs`. Do not edit. */

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// Text for people.
#define KRYLITH_FORMAT_TEXT 0

// One JSON object.
#define KRYLITH_FORMAT_JSON 1

// How much a log line matters.
typedef enum KrylithLogLevel {
  // A fallback to another device or method.
  KRYLITH_LOG_LEVEL_WARNING = 0,
  // The outcome of a solve.
  KRYLITH_LOG_LEVEL_INFO = 1,
  // Residuals and times.
  KRYLITH_LOG_LEVEL_DEBUG = 2,
} KrylithLogLevel;

// How a call ended. `krylith_last_error` explains each status but the first.
typedef enum KrylithStatus {
  // Done. After a solve, the true residual meets the tolerance.
  KRYLITH_STATUS_OK = 0,
  // The tolerance was not met. The solution holds the best finite iterate.
  KRYLITH_STATUS_NOT_CONVERGED = 1,
  // An argument, an option or the system is not valid.
  KRYLITH_STATUS_INVALID_INPUT = 2,
  // The device could not be opened, or failed.
  KRYLITH_STATUS_DEVICE_ERROR = 3,
  // A file could not be written.
  KRYLITH_STATUS_FILE_ERROR = 4,
  // A bug in Krylith. Destroy the solver.
  KRYLITH_STATUS_INTERNAL_ERROR = 5,
  // The host's memory has run out.
  KRYLITH_STATUS_OUT_OF_MEMORY = 6,
  // A message between ranks could not be carried, or another rank has had an internal error. Destroy the solver.
  KRYLITH_STATUS_COMMUNICATION_ERROR = 7,
} KrylithStatus;

// Solves one system after another, and keeps what depends on the pattern between them.
// Any thread may use it, but one at a time: a second call at the same time is refused.
typedef struct KrylithSolver KrylithSolver;

// Receives one line of UTF-8, without a newline, which is valid until it returns.
typedef void (*KrylithLogCallback)(enum KrylithLogLevel level, const char *message, void *context);

// A square matrix, or one rank's rows of it, as block CSR or as plain CSR.
//
// Columns may come in any order, repeated entries are summed, and diagonal entries may be missing.
// Block CSR with rising columns and every diagonal block stored is used with no copy.
typedef struct KrylithMatrix {
  // The unknowns in a cell, from 1 to 6.
  size_t block_size;
  // The number of block rows, or of scalar rows if `is_scalar`.
  size_t rows;
  // The number of stored blocks, or of stored values if `is_scalar`.
  size_t entries;
  // 32 or 64: the width of the integers in `row_offsets` and `columns`, which count from 0.
  uint32_t index_bits;
  // `rows + 1` offsets into `columns`.
  const void *row_offsets;
  // The column of each entry.
  const void *columns;
  // Each entry in turn, a block row by row.
  const double *values;
  // The arrays are plain CSR, in which each `block_size` consecutive unknowns belong to one cell.
  bool is_scalar;
} KrylithMatrix;

// A well, which adds -C^T D^-1 B to the operator. Exactly one of `d`, `d_inverse` and `d_segments` is not null.
typedef struct KrylithWell {
  // The length of `cells`.
  size_t perforations;
  // The well's equations, or each segment's. A well with none adds nothing, and needs no D.
  size_t equations;
  // 32 or 64: the width of the integers in `cells` and `segments`.
  uint32_t index_bits;
  // The block row of each perforation, in any order. Wells may share cells.
  const void *cells;
  // A row-major block of `equations` x block size for each perforation.
  const double *b;
  // Like `b`; it is not transposed.
  const double *c;
  // D, row-major, `equations` x `equations`.
  const double *d;
  // The inverse of D, likewise.
  const double *d_inverse;
  // The D of a multisegment well, with a block row for each segment and a block size of `equations`.
  const struct KrylithMatrix *d_segments;
  // With `d_segments`, the segment of each perforation. Otherwise it may be null.
  const void *segments;
} KrylithWell;

// The system (A - sum of C^T D^-1 B) x = rhs, with the particulars of one solve.
typedef struct KrylithSystem {
  // A.
  struct KrylithMatrix matrix;
  // One value for each scalar row.
  const double *rhs;
  // The wells, which may differ at each solve with no new analysis.
  const struct KrylithWell *wells;
  // The length of `wells`.
  size_t well_count;
  // CPR's weight for each scalar row, such as true-IMPES ones, or null for quasi-IMPES weights.
  const double *cpr_weights;
  // Another matrix of the same size to build the preconditioner from, or null.
  const struct KrylithMatrix *preconditioner_matrix;
  // Start from what the solution array holds, instead of from zero.
  bool from_guess;
  // Use the last solve's preconditioner again, if the pattern is the same.
  bool keep_preconditioner;
} KrylithSystem;

// Carries one solver's messages between ranks, and no others. `krylith_mpi.h` makes one from an `MPI_Comm`.
//
// Each function gets `context` first, and returns 0 or an error code of its own. They are called only inside calls on
// the solver, and from that call's thread.
typedef struct KrylithCommunicator {
  // Whatever the functions need. It may be null.
  void *context;
  // This rank's number, from 0.
  int rank;
  // The number of ranks.
  int size;
  // The same on the ranks that share memory and GPUs, and on no others.
  int node;
  // Starts to send, without waiting, and sets `*request` for `test`. The bytes stay until that says they have left.
  int (*send)(void *context, int to, const void *bytes, size_t length, uint64_t *request);
  // Sets `*has_left` to whether a send is complete. Once it is, the request is not used again.
  int (*test)(void *context, uint64_t *request, bool *has_left);
  // If a message has arrived, sets `*from` and `*length`. It does not wait. Those of one sender keep their order.
  int (*probe)(void *context, int *from, size_t *length);
  // Takes the message that `probe` has just found.
  int (*receive)(void *context, int from, void *bytes, size_t length);
  // Called once, when the solver is destroyed or could not be made. It may be null.
  void (*destroy)(void *context);
} KrylithCommunicator;

// The main figures of one solve. `krylith_solver_report` has the rest.
typedef struct KrylithReport {
  // Whether the true residual meets the tolerance.
  bool converged;
  // In steps of 0.5 for BiCGStab.
  double iterations;
  // |b - Ax| / |b|, recomputed in double precision from the caller's matrix and wells.
  double reduction;
  // The mean factor by which an iteration cut the residual.
  double convergence_rate;
  // The wall time, without opening the device and analysing the pattern.
  double seconds;
  // The name of the device, valid until this solver's next solve.
  const char *device;
  // The preconditioner that it ended with, spelled as in the options. It is valid as long.
  const char *preconditioner;
} KrylithReport;

// The cells, or block rows, that this rank shares with one other.
typedef struct KrylithNeighbour {
  // The other rank.
  int rank;
  // The length of `send`.
  size_t send_count;
  // The length of `receive`.
  size_t receive_count;
  // Own cells of which that rank has ghosts, in the order of its `receive`.
  const int32_t *send;
  // The ghosts of that rank's cells, in the order of its `send`. The neighbours together name each ghost once.
  const int32_t *receive;
} KrylithNeighbour;

// How this rank's rows join the others'. The matrix, `rhs` and `cpr_weights` have own rows only, and may have none.
typedef struct KrylithDistribution {
  // If false, ranks own consecutive ranges in their order, and columns and wells' cells are global. If true, those
  // are local: own cells first, and then the ghosts. `x` then has the ghosts' values too, which the solve fills in.
  bool has_local_columns;
  // With local columns, the ranks that share cells with this one.
  const struct KrylithNeighbour *neighbours;
  // The length of `neighbours`.
  size_t neighbour_count;
  // Null, or a number for each well: negative for a whole well, or else the id that the parts of a split one share.
  // A well has perforations only in own cells. A part may have none, and has all of D.
  const int64_t *well_ids;
} KrylithDistribution;

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// The library's version, such as "0.1.0".
const char *krylith_version(void);

// Sends the log of all solvers to `callback`, or nowhere if it is null. Warnings always come;
// `verbosity` adds each solve (1), each iteration (2), phase times (3) and GPU kernel times (4).
//
// # Safety
// Any thread may call `callback` with `context`, one at a time, until another is set. It must not
// throw, jump out, solve or set a callback.
enum KrylithStatus krylith_set_log_callback(KrylithLogCallback callback, void *context, uint32_t verbosity);

// Writes `matrix.npz`, `rhs.npy`, `wells.json` and, if there are any, `cpr-weights.npy` into
// `folder` at full precision. The folder is made if need be, and files of those names are replaced.
//
// # Safety
// The arrays of `system` are as long as it says, and `folder` is a C string.
enum KrylithStatus krylith_system_save(const struct KrylithSystem *system, const char *folder);

// Makes a solver. `options` is a JSON object, "{}" for the defaults; an unknown key is an error.
// On failure `*solver` is null.
//
// # Safety
// `options` is a C string, and `solver` points to a writable pointer.
enum KrylithStatus krylith_solver_create(const char *options, struct KrylithSolver **solver);

// Like `krylith_solver_create`, for a system that is spread over the ranks of `communicator`, which is copied.
//
// All ranks make this call, and then the same calls to set options and to solve. Each gets the same status and message,
// unless its communicator or solver is itself at fault. The options must be equal, except for `threads` and `device`.
//
// # Safety
// `options` is a C string, `communicator` does what its comments say, and `solver` points to a writable pointer.
enum KrylithStatus krylith_solver_create_distributed(const char *options,
                                                     const struct KrylithCommunicator *communicator,
                                                     struct KrylithSolver **solver);

// Frees a solver and its device memory. As with `free`, null is allowed.
//
// # Safety
// `solver` is a live solver, and no call uses it now or later.
void krylith_solver_destroy(struct KrylithSolver *solver);

// Changes the options that the JSON object names, and keeps the others. On failure none changes.
//
// # Safety
// `solver` is a live solver, and `options` is a C string.
enum KrylithStatus krylith_solver_set_options(struct KrylithSolver *solver, const char *options);

// Solves `system` for `x`. A new pattern is noticed and analysed. `report` may be null; it is
// filled in if the status is `KRYLITH_STATUS_OK` or `KRYLITH_STATUS_NOT_CONVERGED`. On several ranks, each gives
// its own rows with global columns, and its whole wells.
//
// # Safety
// `solver` is a live solver, the arrays of `system` are as long as it says, and `x` has a value
// for each scalar row.
enum KrylithStatus krylith_solver_solve(struct KrylithSolver *solver,
                                        const struct KrylithSystem *system,
                                        double *x,
                                        struct KrylithReport *report);

// Like `krylith_solver_solve`, but also for local columns and for wells that are split between ranks.
//
// # Safety
// `solver` is a live solver, the arrays of `system` and `distribution` are as long as those say, and `x` has a value
// for each scalar row, and then for each unknown of each ghost.
enum KrylithStatus krylith_solver_solve_distributed(struct KrylithSolver *solver,
                                                    const struct KrylithSystem *system,
                                                    const struct KrylithDistribution *distribution,
                                                    double *x,
                                                    struct KrylithReport *report);

// Gives the whole report of the last solve in a `KRYLITH_FORMAT_*`. `*text` is valid until the
// next call on this solver.
//
// # Safety
// `solver` is a live solver, and `text` points to a writable pointer.
enum KrylithStatus krylith_solver_report(struct KrylithSolver *solver, uint32_t format, const char **text);

// Gives counts and times over this solver's life in a `KRYLITH_FORMAT_*`. `*text` is valid until
// the next call on this solver.
//
// # Safety
// `solver` is a live solver, and `text` points to a writable pointer.
enum KrylithStatus krylith_solver_statistics(struct KrylithSolver *solver, uint32_t format, const char **text);

// Why this thread's latest failed call failed, in UTF-8. It is never null, and is valid until the
// thread's next failure.
const char *krylith_last_error(void);

#ifdef __cplusplus
} // extern "C"
#endif // __cplusplus

#endif /* KRYLITH_H */
