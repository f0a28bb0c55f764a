/* Krylith on MPI. SPDX-License-Identifier: MIT OR Apache-2.0
 *
 * All of this is compiled into the caller, so one build of the library serves every MPI. */

#ifndef KRYLITH_MPI_H
#define KRYLITH_MPI_H

#include <limits.h>
#include <mpi.h>
#include <string.h>

#include "krylith.h"

// Handles are pointers or integers, so they travel inside the context and the request themselves.
typedef char krylith_mpi_handles_fit_[sizeof(MPI_Comm) <= sizeof(void *) && sizeof(MPI_Request) <= 8 ? 1 : -1];

static inline MPI_Comm krylith_mpi_comm_(void *context) {
    MPI_Comm comm;
    memcpy(&comm, &context, sizeof comm);
    return comm;
}

static inline int krylith_mpi_send_(void *context, int to, const void *bytes, size_t length, uint64_t *request) {
    MPI_Request started = MPI_REQUEST_NULL;
    const int code = length > INT_MAX
                         ? MPI_ERR_COUNT
                         : MPI_Isend(bytes, (int)length, MPI_BYTE, to, 0, krylith_mpi_comm_(context), &started);
    memcpy(request, &started, sizeof started);
    return code;
}

static inline int krylith_mpi_test_(void *context, uint64_t *request, bool *has_left) {
    MPI_Request started;
    int is_complete = 0;
    memcpy(&started, request, sizeof started);
    const int code = MPI_Test(&started, &is_complete, MPI_STATUS_IGNORE);
    *has_left = is_complete != 0;
    (void)context;
    return code;
}

static inline int krylith_mpi_probe_(void *context, int *from, size_t *length) {
    MPI_Status status;
    int has_arrived = 0, count = 0;
    int code = MPI_Iprobe(MPI_ANY_SOURCE, 0, krylith_mpi_comm_(context), &has_arrived, &status);
    if (code == MPI_SUCCESS && has_arrived) {
        code = MPI_Get_count(&status, MPI_BYTE, &count);
        *from = status.MPI_SOURCE;
        *length = (size_t)count;
    }
    return code;
}

static inline int krylith_mpi_receive_(void *context, int from, void *bytes, size_t length) {
    return MPI_Recv(bytes, (int)length, MPI_BYTE, from, 0, krylith_mpi_comm_(context), MPI_STATUS_IGNORE);
}

static inline bool krylith_mpi_is_running_(void) {
    int has_begun = 0, has_ended = 0;
    MPI_Initialized(&has_begun);
    MPI_Finalized(&has_ended);
    return has_begun && !has_ended;
}

static inline void krylith_mpi_destroy_(void *context) {
    MPI_Comm comm = krylith_mpi_comm_(context);
    if (krylith_mpi_is_running_()) {
        MPI_Comm_free(&comm);
    }
}

// The lowest rank of those that share memory with this one.
static inline bool krylith_mpi_find_node_(MPI_Comm comm, int rank, int *node) {
    MPI_Comm shared;
    if (MPI_Comm_split_type(comm, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &shared) != MPI_SUCCESS) {
        return false;
    }
    const int code = MPI_Allreduce(&rank, node, 1, MPI_INT, MPI_MIN, shared);
    return MPI_Comm_free(&shared) == MPI_SUCCESS && code == MPI_SUCCESS;
}

// Like `krylith_solver_create_distributed`, for the ranks of `comm`, which all call it. The solver uses a duplicate of
// `comm`, with the same error handler. It may be destroyed before or after `MPI_Finalize`.
static inline KrylithStatus krylith_solver_create_mpi(const char *options, MPI_Comm comm, KrylithSolver **solver) {
    KrylithCommunicator ranks = {NULL, 0, 0, 0, krylith_mpi_send_, krylith_mpi_test_, krylith_mpi_probe_,
                                 krylith_mpi_receive_, krylith_mpi_destroy_};
    MPI_Comm own;
    int is_inter = 0;
    if (!krylith_mpi_is_running_() || comm == MPI_COMM_NULL || MPI_Comm_test_inter(comm, &is_inter) != MPI_SUCCESS ||
        is_inter || MPI_Comm_rank(comm, &ranks.rank) != MPI_SUCCESS || MPI_Comm_size(comm, &ranks.size) != MPI_SUCCESS ||
        !krylith_mpi_find_node_(comm, ranks.rank, &ranks.node) || MPI_Comm_dup(comm, &own) != MPI_SUCCESS) {
        return krylith_solver_create_distributed(options, NULL, solver);
    }
    memcpy(&ranks.context, &own, sizeof own);
    return krylith_solver_create_distributed(options, &ranks, solver);
}

#endif /* KRYLITH_MPI_H */
