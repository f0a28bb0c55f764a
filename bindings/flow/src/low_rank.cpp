// SPDX-License-Identifier: GPL-3.0-or-later
// Gaussian elimination with full pivoting, stopped when only rounding errors are left.

#include "low_rank.hpp"

#include <algorithm>
#include <cmath>

namespace krylith {

namespace {

constexpr double negligible = 1e-13;

template <class Iterator> Iterator largest(Iterator begin, Iterator end)
{
    return std::max_element(begin, end, [](double a, double b) { return std::abs(a) < std::abs(b); });
}

} // namespace

std::vector<OuterProduct> low_rank_terms(std::vector<double> matrix, std::size_t size)
{
    if (!std::all_of(matrix.begin(), matrix.end(), [](double value) { return std::isfinite(value); })) {
        return {{std::vector<double>(size, NAN), std::vector<double>(size, NAN)}};
    }
    // Derivatives by pressure and by saturation lie many decades apart.
    std::vector<double> scales(size);
    for (std::size_t j = 0; j < size; ++j) {
        double* column = &matrix[j * size];
        scales[j] = std::abs(*largest(column, column + size));
        for (std::size_t i = 0; i < size && scales[j] > 0; ++i) {
            column[i] /= scales[j];
        }
    }
    std::vector<OuterProduct> terms;
    while (terms.size() < size) {
        const std::size_t at = largest(matrix.begin(), matrix.end()) - matrix.begin();
        const double pivot = matrix[at];
        if (std::abs(pivot) <= negligible) {
            break;
        }
        auto& [column, row] = terms.emplace_back();
        for (std::size_t i = 0; i < size; ++i) {
            column.push_back(matrix[at / size * size + i] / pivot);
        }
        for (std::size_t j = 0; j < size; ++j) {
            const double factor = matrix[j * size + at % size];
            row.push_back(factor * scales[j]);
            for (std::size_t i = 0; i < size; ++i) {
                matrix[j * size + i] -= column[i] * factor;
            }
        }
    }
    return terms;
}

} // namespace krylith
