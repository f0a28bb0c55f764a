// SPDX-License-Identifier: GPL-3.0-or-later

#include "log.hpp"

#include <opm/common/OpmLog/OpmLog.hpp>

#include <mpi.h>

#include <cstdlib>
#include <iostream>

namespace krylith {

namespace {

const std::string prefix = "Krylith: ";
constexpr int exit_status = 2;

bool is_first_rank()
{
    static const bool is_first = [] {
        int rank = 0;
        MPI_Comm_rank(MPI_COMM_WORLD, &rank);
        return rank == 0;
    }();
    return is_first;
}

} // namespace

void inform(const std::string& message)
{
    if (is_first_rank()) {
        Opm::OpmLog::info(prefix + message);
    }
}

void warn(const std::string& message)
{
    if (is_first_rank()) {
        Opm::OpmLog::warning(prefix + message);
    }
}

void stop(const std::string& message)
{
    // A note goes to the log file alone, and Flow shows the first rank's log alone.
    Opm::OpmLog::note(prefix + message);
    std::cout.flush();
    std::cerr << "krylith-flow: " + message + "\n";
    int ranks = 1;
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    if (ranks > 1) {
        MPI_Abort(MPI_COMM_WORLD, exit_status);
    }
    std::_Exit(exit_status);
}

} // namespace krylith
