// SPDX-License-Identifier: GPL-3.0-or-later
// The types that Flow solves with.
#pragma once

// OPM's headers count on these two coming first.
#include <dune/istl/bcrsmatrix.hh>
#include <dune/istl/owneroverlapcopy.hh>

#include <opm/simulators/linalg/WellOperators.hpp>

namespace krylith {

template <int N> using Matrix = Dune::BCRSMatrix<Opm::MatrixBlock<double, N, N>>;
template <int N> using Vector = Dune::BlockVector<Dune::FieldVector<double, N>>;
template <class V> using WellOperator = Opm::LinearOperatorExtra<V, V>;
using Communication = Dune::OwnerOverlapCopyCommunication<int, int>;

} // namespace krylith
