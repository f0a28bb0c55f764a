// SPDX-License-Identifier: GPL-3.0-or-later
// Flow's wells as arrays that a device can hold. Flow offers them only as a function, so they are
// recovered from what it does to unit vectors.
#pragma once

#include <krylith.h>

#include <cstdint>
#include <functional>
#include <vector>

namespace krylith {

// The cells of each well.
using WellCells = std::vector<std::vector<std::int32_t>>;

// `apply` adds -C^T D^-1 B x of every well to y. Both vectors are zero before and after a recovery.
struct WellFunction {
    double* x;
    double* y;
    std::function<void()> apply;
};

class Wells {
public:
    Wells(const WellCells& cells, std::size_t block_size, const WellFunction& function);

    // They point into this object.
    std::vector<KrylithWell> views() const;

private:
    struct Factors {
        std::vector<std::int32_t> cells;
        std::size_t rank;
        std::vector<double> b, c, d_inverse;
    };

    std::vector<Factors> factors_;
};

} // namespace krylith
