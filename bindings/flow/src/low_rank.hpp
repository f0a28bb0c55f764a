// SPDX-License-Identifier: GPL-3.0-or-later
// A dense matrix of low rank as a sum of outer products.
#pragma once

#include <cstddef>
#include <vector>

namespace krylith {

struct OuterProduct {
    std::vector<double> column, row;
};

// The terms that sum to `matrix`, which is `size` x `size` and column-major. Each column is matched
// to 1e-13 of its own largest entry. A matrix that is not finite gives a term of NaN.
std::vector<OuterProduct> low_rank_terms(std::vector<double> matrix, std::size_t size);

} // namespace krylith
