// SPDX-License-Identifier: GPL-3.0-or-later

#include "system.hpp"

namespace krylith {

constexpr std::uint32_t index_bits = 8 * sizeof(Indices::value_type);

KrylithMatrix Pattern::view(std::size_t block_size, const double* values) const
{
    return {block_size, rows(), columns.size(), index_bits, row_offsets.data(), columns.data(), values, false};
}

SystemView::SystemView(const System& system)
{
    // The wells point into it, so it must not move.
    segment_matrices_.reserve(system.wells.size());
    for (const Well& well : system.wells) {
        KrylithWell& view = wells_.emplace_back();
        view.perforations = well.cells.size();
        view.equations = well.equations;
        view.index_bits = index_bits;
        view.cells = well.cells.data();
        view.b = well.b.data();
        view.c = well.c.data();
        if (well.d_pattern.rows() == 0) {
            view.d_inverse = well.d.data();
        } else {
            view.d_segments = &segment_matrices_.emplace_back(well.d_pattern.view(well.equations, well.d.data()));
            view.segments = well.segments.data();
        }
    }
    system_.matrix = system.pattern.view(system.block_size, system.values);
    system_.rhs = system.rhs;
    system_.wells = wells_.data();
    system_.well_count = wells_.size();
    system_.cpr_weights = system.weights;
}

} // namespace krylith
