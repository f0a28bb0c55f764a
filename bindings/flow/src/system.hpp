// SPDX-License-Identifier: GPL-3.0-or-later
// A rank's part of a linear system, in plain arrays.
#pragma once

#include <krylith.h>

#include <cstdint>
#include <vector>

namespace krylith {

using Indices = std::vector<std::int32_t>;

// The places of a sparse matrix's blocks.
struct Pattern {
    Indices row_offsets{0}, columns;

    std::size_t rows() const { return row_offsets.size() - 1; }
    KrylithMatrix view(std::size_t block_size, const double* values) const;
};

// It adds -C^T D^-1 B to the operator.
struct Well {
    static constexpr std::int64_t whole = -1;

    // The parts of a well that is split over ranks share this.
    std::int64_t id = whole;
    std::size_t equations = 0;
    // For each perforation.
    Indices cells, segments;
    std::vector<double> b, c;
    // A standard well has no pattern, and its `d` is inverted.
    Pattern d_pattern;
    std::vector<double> d;
};

struct System {
    std::size_t block_size;
    const Pattern& pattern;
    const double *values, *rhs, *weights;
    const std::vector<Well>& wells;
};

// A system as the library takes it. It points into the system's arrays.
class SystemView {
public:
    explicit SystemView(const System& system);
    SystemView(const SystemView&) = delete;

    const KrylithSystem* get() const { return &system_; }

private:
    std::vector<KrylithMatrix> segment_matrices_;
    std::vector<KrylithWell> wells_;
    KrylithSystem system_{};
};

} // namespace krylith
