// SPDX-License-Identifier: GPL-3.0-or-later
// This file reads Flow's private members, so it is compiled without access control.

#include "well_hooks.hpp"

#include "flow_types.hpp"
#include "from_dune.hpp"
#include "original.hpp"

#include <opm/simulators/wells/MSWellHelpers.hpp>
#include <opm/simulators/wells/ParallelWellInfo.hpp>
#include <opm/simulators/wells/WellHelpers.hpp>
#if FLOW_RELEASE >= 202410
#include <opm/simulators/wells/MultisegmentWellEquations.hpp>
#include <opm/simulators/wells/StandardWellEquations.hpp>
#endif

namespace krylith {

namespace {

struct Visit {
    std::size_t block_size;
    std::vector<Well> wells;
};

thread_local Visit* visit = nullptr;

// `cells` gives the cell of each column of B and C. Without it the columns are cells.
template <class Coupling, class Diagonal>
Well& note_well(const Coupling& b, const Coupling& c, const Diagonal& d, const std::vector<int>* cells)
{
    Well& well = visit->wells.emplace_back();
    well.equations = d[0][0].N();
    for (std::size_t segment = 0; segment < b.N(); ++segment) {
        for (auto block = b[segment].begin(); block != b[segment].end(); ++block) {
            well.cells.push_back(cells ? (*cells)[block.index()] : block.index());
            well.segments.push_back(segment);
        }
    }
    well.b = values_of(b);
    well.c = values_of(c);
    well.d = values_of(d);
    return well;
}

template <class Coupling, class Diagonal>
Well& note_multisegment_well(const Coupling& b, const Coupling& c, const Diagonal& d, const std::vector<int>* cells)
{
    Well& well = note_well(b, c, d, cells);
    well.d_pattern = pattern_of(d, d.N());
    return well;
}

template <class ParallelB> std::int64_t id_of(const ParallelB& b)
{
    const auto& ranks = b.parallel_well_info_;
    return ranks.communication().size() == 1 ? Well::whole : std::hash<std::string>{}(ranks.name()) / 2;
}

} // namespace

std::vector<Well> wells_visited_by(const std::function<void()>& apply_wells, std::size_t block_size)
{
    Visit ours{block_size, {}};
    struct Leave {
        ~Leave() { visit = nullptr; }
    } leave;
    visit = &ours;
    apply_wells();
    return std::move(ours.wells);
}

} // namespace krylith

using krylith::Vector;

#if FLOW_RELEASE >= 202410

#if FLOW_RELEASE >= 202510
namespace Opm {
struct BlackOilDefaultFluidSystemIndices;
}
#define LEADING_PARAMETERS class Scalar, class Traits
#define LEADING_ARGUMENTS Scalar, Traits
#define FLOWS_ARGUMENTS double, Opm::BlackOilDefaultFluidSystemIndices
#else
#define LEADING_PARAMETERS class Scalar
#define LEADING_ARGUMENTS Scalar
#define FLOWS_ARGUMENTS double
#endif

template <LEADING_PARAMETERS, int N>
void Opm::StandardWellEquations<LEADING_ARGUMENTS, N>::apply(const BVector& x, BVector& y) const
{
    if (!krylith::visit) {
        using Apply = void (StandardWellEquations::*)(const BVector&, BVector&) const;
        static const auto flows = krylith::original<Apply>(&StandardWellEquations::apply);
        return flows(this, x, y);
    }
    krylith::note_well(duneB_, duneC_, invDuneD_, &cells_).id = krylith::id_of(parallelB_);
}

template <LEADING_PARAMETERS, int Equations, int N>
void Opm::MultisegmentWellEquations<LEADING_ARGUMENTS, Equations, N>::apply(const BVector& x, BVector& y) const
{
    if (!krylith::visit) {
        using Apply = void (MultisegmentWellEquations::*)(const BVector&, BVector&) const;
        static const auto flows = krylith::original<Apply>(&MultisegmentWellEquations::apply);
        return flows(this, x, y);
    }
    [[maybe_unused]] auto& well = krylith::note_multisegment_well(duneB_, duneC_, duneD_, &cells_);
#if FLOW_RELEASE >= 202510
    well.id = krylith::id_of(parallelB_);
#endif
}

#define HOOK_STANDARD(N)                                                                                               \
    template void Opm::StandardWellEquations<FLOWS_ARGUMENTS, N>::apply(const Vector<N>&, Vector<N>&) const;
#define HOOK_MULTISEGMENT(Equations, N)                                                                                \
    template void Opm::MultisegmentWellEquations<FLOWS_ARGUMENTS, Equations, N>::apply(                                \
        const Vector<N>&, Vector<N>&) const;

HOOK_MULTISEGMENT(2, 1)
HOOK_MULTISEGMENT(2, 2)
HOOK_MULTISEGMENT(2, 6)
HOOK_MULTISEGMENT(3, 2)
HOOK_MULTISEGMENT(3, 3)
HOOK_MULTISEGMENT(3, 4)
HOOK_MULTISEGMENT(4, 3)
HOOK_MULTISEGMENT(4, 4)
HOOK_MULTISEGMENT(4, 5)

#else

// In 2022.10 a well hands one of its matrices to a helper in the library, and installs no header for its class. The
// others are its neighbours there: B, C and then D, which a standard well keeps inverted.

template <class Scalar>
template <class X, class Y>
void Opm::wellhelpers::ParallelStandardWellB<Scalar>::mv(const X& x, Y& y) const
{
    if (!krylith::visit) {
        static const auto flows = krylith::original(&ParallelStandardWellB::mv<X, Y>);
        return flows(this, x, y);
    }
    const Matrix* matrices = &B_;
    krylith::note_well(matrices[0], matrices[1], matrices[2], nullptr).id = krylith::id_of(*this);
    y = 0;
}

template <int Rows, int Columns> using Blocks = Dune::BCRSMatrix<Dune::FieldMatrix<double, Rows, Columns>>;

// The type of B and C depends on the block size, which the helper is not told.
template <int Equations, int N = 6> static void note_well_around(const Blocks<Equations, Equations>& d)
{
    if (krylith::visit->block_size == N) {
        static_assert(sizeof(Blocks<Equations, N>) == sizeof d);
        const auto* b = reinterpret_cast<const Blocks<Equations, N>*>(&d) - 2;
        krylith::note_multisegment_well(b[0], b[1], d, nullptr);
    } else if constexpr (N > 1) {
        note_well_around<Equations, N - 1>(d);
    }
}

template <class D, class V>
V Opm::mswellhelpers::applyUMFPack(const D& d, std::shared_ptr<Dune::UMFPack<D>>& factors, V x)
{
    if (!krylith::visit) {
        static const auto flows = krylith::original(&applyUMFPack<D, V>);
        return flows(d, factors, std::move(x));
    }
    note_well_around<D::block_type::rows>(d);
    x = 0;
    return x;
}

#define HOOK_STANDARD(N)                                                                                               \
    template void Opm::wellhelpers::ParallelStandardWellB<double>::mv(                                                 \
        const Vector<N>&, Dune::BlockVector<Dune::DynamicVector<double>>&) const;
#define HOOK_MULTISEGMENT(N)                                                                                           \
    template Vector<N> Opm::mswellhelpers::applyUMFPack(                                                               \
        const Blocks<N, N>&, std::shared_ptr<Dune::UMFPack<Blocks<N, N>>>&, Vector<N>);

HOOK_MULTISEGMENT(2)
HOOK_MULTISEGMENT(3)
HOOK_MULTISEGMENT(4)

#endif

HOOK_STANDARD(1)
HOOK_STANDARD(2)
HOOK_STANDARD(3)
HOOK_STANDARD(4)
HOOK_STANDARD(5)
HOOK_STANDARD(6)
