// SPDX-License-Identifier: GPL-3.0-or-later
// How Flow has spread the cells over its ranks. A rank's own cells come first, and copies of others' follow.
#pragma once

#include "system.hpp"

#include <mpi.h>

namespace krylith {

struct Neighbour {
    int rank;
    Indices send, receive;
};

struct Partition {
    MPI_Comm communicator;
    int rank, ranks;
    // A number for each cell that all ranks agree on.
    Indices global_ids;
    std::vector<Neighbour> neighbours;
};

} // namespace krylith
