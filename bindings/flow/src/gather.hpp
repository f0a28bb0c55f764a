// SPDX-License-Identifier: GPL-3.0-or-later
// The ranks' parts of a system, put together on one rank.
#pragma once

#include "partition.hpp"

#include <optional>

namespace krylith {

struct SystemCopy {
    std::size_t block_size;
    Pattern pattern;
    std::vector<double> values, rhs, weights;
    std::vector<Well> wells;

    System view() const { return {block_size, pattern, values.data(), rhs.data(), weights.data(), wells}; }
};

// All ranks call this, and the first gets the whole. Its cells are in the order of their ranks.
std::optional<SystemCopy> gather(const System& system, const Partition& partition);

} // namespace krylith
