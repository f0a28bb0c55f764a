// SPDX-License-Identifier: GPL-3.0-or-later
// Krylith behind Dune's solver interface.
#pragma once

#include "session.hpp"
#include "wells.hpp"

// OPM's headers count on these two coming first.
#include <dune/istl/bcrsmatrix.hh>
#include <dune/istl/owneroverlapcopy.hh>

#include <dune/istl/solver.hh>
#include <opm/simulators/linalg/PreconditionerWithUpdate.hpp>
#include <opm/simulators/linalg/WellOperators.hpp>

#include <limits>
#include <random>
#include <stdexcept>

namespace krylith {

template <int N> using Matrix = Dune::BCRSMatrix<Opm::MatrixBlock<double, N, N>>;
template <int N> using Vector = Dune::BlockVector<Dune::FieldVector<double, N>>;
template <int N> using WellOperator = Opm::LinearOperatorExtra<Vector<N>, Vector<N>>;
// Flow's operator by default, and with --matrix-add-well-contributions=true.
template <int N> using WithWells = Opm::WellModelMatrixAdapter<Matrix<N>, Vector<N>, Vector<N>, false>;
template <int N> using MatrixAlone = Dune::MatrixAdapter<Matrix<N>, Vector<N>, Vector<N>>;

template <int N> const WellOperator<N>* wells_of(const MatrixAlone<N>&)
{
    return nullptr;
}

// The member is protected, and is a reference, so only a derived copy can reach it.
template <int N> const WellOperator<N>* wells_of(const WithWells<N>& op)
{
    struct Opened : WithWells<N> {
        explicit Opened(const WithWells<N>& base) : WithWells<N>(base) {}
        const WellOperator<N>* wells() const { return &this->wellOper_; }
    };
    return Opened(op).wells();
}

// The cells of each well. Flow tells them only as the pattern of an extra row for each well.
template <int N> WellCells well_cells(const WellOperator<N>& wells, std::size_t cells, double room = 0.5)
{
    const std::size_t rows = cells + wells.getNumberOfExtraEquations();
    Matrix<1> pattern(rows, rows, 1, room, Matrix<1>::implicit);
    wells.addWellPressureEquationsStruct(pattern);
    try {
        pattern.compress();
    } catch (const Dune::ImplicitModeCompressionBufferExhausted&) {
        return well_cells<N>(wells, cells, 4 * room);
    }
    WellCells found(rows - cells);
    for (std::size_t row = cells; row < rows; ++row) {
        for (auto entry = pattern[row].begin(); entry != pattern[row].end(); ++entry) {
            if (entry.index() < cells) {
                found[row - cells].push_back(entry.index());
            }
        }
    }
    return found;
}

template <int N> class Solver : public Dune::InverseOperator<Vector<N>, Vector<N>> {
public:
    template <class Operator>
    Solver(Session& session, const Operator& op, std::function<Vector<N>()> weights, std::size_t pressure, double goal)
        : session_(session), matrix_(op.getmat()), wells_(wells_of<N>(op)), weights_(std::move(weights))
        , pressure_index_(pressure), tolerance_(goal), probe_(matrix_.N()), response_(matrix_.N())
    {
        static_assert(sizeof(typename Matrix<N>::block_type) == N * N * sizeof(double));
        if (matrix_.nonzeroes() > std::size_t{std::numeric_limits<std::int32_t>::max()}) {
            throw std::runtime_error("Krylith: the matrix has too many blocks for 32-bit indices");
        }
        for (const auto& row : matrix_) {
            for (auto block = row.begin(); block != row.end(); ++block) {
                if (&(*block)[0][0] != values() + columns_.size() * N * N) {
                    throw std::runtime_error("Krylith: Flow's matrix is not contiguous in memory");
                }
                columns_.push_back(block.index());
            }
            row_offsets_.push_back(columns_.size());
        }
        probe_ = 0.0;
        response_ = 0.0;
    }

    void apply(Vector<N>& x, Vector<N>& rhs, Dune::InverseOperatorResult& result) override
    {
        apply(x, rhs, tolerance_, result);
    }

    void apply(Vector<N>& x, Vector<N>& rhs, double tolerance, Dune::InverseOperatorResult& result) override
    {
        const Wells wells = recover_wells();
        const std::vector<KrylithWell> views = wells.views();
        KrylithSystem system{};
        system.matrix = {N, matrix_.N(), columns_.size(), 32, row_offsets_.data(), columns_.data(), values(), false};
        system.rhs = &rhs[0][0];
        system.wells = views.data();
        system.well_count = views.size();
        Vector<N> weights;
        const auto fetch_weights = [&] { return &(weights = weights_())[0][0]; };

        const KrylithReport report = session_.solve(system, fetch_weights, pressure_index_, tolerance, &x[0][0]);
        break_ties(x, tolerance);
        result.converged = report.converged;
        // Dune rounds half iterations down too, so the counts compare.
        result.iterations = static_cast<int>(report.iterations);
        result.reduction = report.reduction;
        result.conv_rate = report.convergence_rate;
        result.elapsed = report.seconds;
    }

    Dune::SolverCategory::Category category() const override { return Dune::SolverCategory::sequential; }

private:
    const double* values() const { return &(*matrix_[0].begin())[0][0]; }

    // Flow leaves a face out of its Jacobian while both sides have exactly the same pressure. In a uniform
    // deck an accurate update keeps such ties, and Newton's method then advances by a cell in each iteration.
    // The change is far below the tolerance, and the same in every run.
    void break_ties(Vector<N>& x, double tolerance) const
    {
        std::minstd_rand random;
        for (auto& cell : x) {
            cell[pressure_index_] *= 1 + 1e-7 * tolerance * (static_cast<double>(random()) / random.max() - 0.5);
        }
    }

    // The cells are listed anew each time, since an ACTIONX can add wells and connections.
    Wells recover_wells()
    {
        const WellCells cells = wells_ ? well_cells<N>(*wells_, matrix_.N()) : WellCells{};
        return Wells(cells, N, {&probe_[0][0], &response_[0][0], [this] { wells_->apply(probe_, response_); }});
    }

    Session& session_;
    const Matrix<N>& matrix_;
    const WellOperator<N>* wells_;
    std::function<Vector<N>()> weights_;
    std::size_t pressure_index_;
    double tolerance_;
    std::vector<std::int32_t> row_offsets_{0}, columns_;
    Vector<N> probe_, response_;
};

// Flow needs a preconditioner to tell of new values. Krylith builds its own inside each solve, so
// this one is the identity.
template <class V> struct NoPreconditioner : Dune::PreconditionerWithUpdate<V, V> {
    void update() override {}
    void pre(V&, V&) override {}
    void apply(V& correction, const V& defect) override { correction = defect; }
    void post(V&) override {}
    Dune::SolverCategory::Category category() const override { return Dune::SolverCategory::sequential; }
};

} // namespace krylith
