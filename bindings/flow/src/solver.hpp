// SPDX-License-Identifier: GPL-3.0-or-later
// Krylith behind Dune's solver interface.
#pragma once

#include "flow_types.hpp"
#include "from_dune.hpp"
#include "session.hpp"
#include "well_hooks.hpp"

#include <dune/istl/solver.hh>
#include <opm/simulators/linalg/PreconditionerWithUpdate.hpp>

namespace krylith {

// Flow needs a preconditioner to tell of new values. Krylith builds its own inside each solve, so
// this one is the identity.
template <class V> struct NoPreconditioner final : Dune::PreconditionerWithUpdate<V, V> {
    void update() override {}
    // Flow then keeps its solver. Not `override`, which 2022.10 would refuse.
    bool hasPerfectUpdate() const { return true; }
    void pre(V&, V&) override {}
    void apply(V& correction, const V& defect) override { correction = defect; }
    void post(V&) override {}
    Dune::SolverCategory::Category category() const override { return Dune::SolverCategory::sequential; }
};

template <int N> class Solver final : public Dune::InverseOperator<Vector<N>, Vector<N>> {
public:
    // `wells` is null if they are in the matrix.
    Solver(Session& session, const Matrix<N>& matrix, std::size_t own_rows, const WellOperator<Vector<N>>* wells,
        std::function<Vector<N>()> weights)
        : session_(session), pattern_(pattern_of(matrix, own_rows)), wells_(wells), weights_(std::move(weights))
    {
        static_assert(sizeof(typename Matrix<N>::block_type) == N * N * sizeof(double));
        for (std::size_t row = 0; row < own_rows; ++row) {
            const double* first = &(*matrix[row].begin())[0][0];
            if (row == 0) {
                values_ = first;
            } else if (first != values_ + std::size_t{N * N} * pattern_.row_offsets[row]) {
                stop("Flow's matrix is not contiguous in memory");
            }
        }
    }

    void apply(Vector<N>& x, Vector<N>& rhs, Dune::InverseOperatorResult& result) override
    {
        apply(x, rhs, session_.settings().tolerance, result);
    }

    void apply(Vector<N>& x, Vector<N>& rhs, double tolerance, Dune::InverseOperatorResult& result) override
    {
        const std::vector<Well> wells = wells_ ? read_wells(rhs, x) : std::vector<Well>{};
        Vector<N> weights = weights_();
        const KrylithReport report
            = session_.solve({N, pattern_, values_, numbers(rhs), numbers(weights), wells}, tolerance, numbers(x));
        result.converged = report.converged;
        // Dune rounds half iterations down too, so the counts compare.
        result.iterations = static_cast<int>(report.iterations);
        result.reduction = report.reduction;
        result.conv_rate = report.convergence_rate;
        result.elapsed = report.seconds;
    }

    Dune::SolverCategory::Category category() const override { return Dune::SolverCategory::sequential; }

    NoPreconditioner<Vector<N>> preconditioner;

private:
    static double* numbers(Vector<N>& vector) { return vector.size() == 0 ? nullptr : &vector[0][0]; }

    // A well that the hooks have read adds nothing to the product, so one that they missed shows there.
    std::vector<Well> read_wells(const Vector<N>& any, Vector<N>& product) const
    {
        product = 0;
        std::vector<Well> wells = wells_visited_by([&] { wells_->apply(any, product); }, N);
        if (product.one_norm() > 0) {
            stop("the hook on Flow's wells did not take, so Krylith cannot see them all. "
                 "--matrix-add-well-contributions=true does without it");
        }
        return wells;
    }

    Session& session_;
    Pattern pattern_;
    const double* values_ = nullptr;
    const WellOperator<Vector<N>>* wells_;
    std::function<Vector<N>()> weights_;
};

} // namespace krylith
