// SPDX-License-Identifier: GPL-3.0-or-later
// ParallelWellInfo.hpp includes this header, which OPM 2022.10 does not install.
#pragma once

#include <dune/common/parallel/mpicommunication.hh>

namespace Opm::Parallel {

using MPIComm = MPI_Comm;
using Communication = Dune::Communication<MPI_Comm>;

} // namespace Opm::Parallel
