// SPDX-License-Identifier: GPL-3.0-or-later
// Dune's sparse matrices as plain arrays.
#pragma once

#include "log.hpp"
#include "system.hpp"

#include <limits>

namespace krylith {

template <class Sparse> Pattern pattern_of(const Sparse& matrix, std::size_t rows)
{
    if (matrix.nonzeroes() > std::size_t{std::numeric_limits<Indices::value_type>::max()}) {
        stop("a rank's matrix has too many blocks for 32-bit indices; use more ranks");
    }
    Pattern pattern;
    for (std::size_t row = 0; row < rows; ++row) {
        for (auto block = matrix[row].begin(); block != matrix[row].end(); ++block) {
            pattern.columns.push_back(block.index());
        }
        pattern.row_offsets.push_back(pattern.columns.size());
    }
    return pattern;
}

// Each block in turn, row by row.
template <class Sparse> std::vector<double> values_of(const Sparse& matrix)
{
    std::vector<double> values;
    for (const auto& blocks : matrix) {
        for (const auto& block : blocks) {
            for (std::size_t row = 0; row < block.N(); ++row) {
                for (std::size_t column = 0; column < block.M(); ++column) {
                    values.push_back(block[row][column]);
                }
            }
        }
    }
    return values;
}

} // namespace krylith
