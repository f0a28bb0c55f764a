// SPDX-License-Identifier: GPL-3.0-or-later

#include "gather.hpp"

#include <algorithm>
#include <unordered_map>

namespace krylith {

namespace {

// Its columns and its wells' cells are global ids.
struct Part : SystemCopy {
    Indices row_ids;
};

template <class Renumber> void renumber_cells(SystemCopy& system, Renumber renumber)
{
    const auto in_place = [&](Indices& cells) { std::transform(cells.begin(), cells.end(), cells.begin(), renumber); };
    in_place(system.pattern.columns);
    for (Well& well : system.wells) {
        in_place(well.cells);
    }
}

Part own_part(const System& system, const Indices& ids)
{
    const auto copy = [](const double* first, std::size_t count) { return std::vector<double>(first, first + count); };
    const std::size_t size = system.block_size, rows = system.pattern.rows();
    Part part{{size, system.pattern, copy(system.values, system.pattern.columns.size() * size * size),
                  copy(system.rhs, rows * size), copy(system.weights, rows * size), system.wells},
        Indices(ids.begin(), ids.begin() + rows)};
    renumber_cells(part, [&](auto cell) { return ids[cell]; });
    return part;
}

// One end of the way from another rank to the first. Both ends make the same calls.
struct Transfer {
    MPI_Comm communicator;
    int peer;

    template <class... Fields> void fields(Fields&... each) const { (carry(each), ...); }

    template <class Number> void carry(Number& number) const { carry(&number, 1); }

    template <class Item> void carry(std::vector<Item>& items) const
    {
        std::size_t count = items.size();
        carry(count);
        items.resize(count);
        carry(items.data(), count);
    }

    void carry(Well* wells, std::size_t count) const
    {
        std::for_each_n(wells, count, [&](Well& well) {
            fields(well.id, well.equations, well.cells, well.segments, well.b, well.c, well.d_pattern, well.d);
        });
    }

    void carry(Pattern& pattern) const { fields(pattern.row_offsets, pattern.columns); }

    void carry(Part& part) const
    {
        fields(part.row_ids, part.pattern, part.values, part.rhs, part.weights, part.wells);
    }

    // In pieces, since MPI counts with 32 bits.
    template <class Number> void carry(Number* numbers, std::size_t count) const
    {
        constexpr std::size_t piece = 1 << 24;
        for (std::size_t first = 0; first < count; first += piece) {
            const int bytes = std::min(piece, count - first) * sizeof(Number);
            if (peer == 0) {
                MPI_Send(numbers + first, bytes, MPI_BYTE, peer, 0, communicator);
            } else {
                MPI_Recv(numbers + first, bytes, MPI_BYTE, peer, 0, communicator, MPI_STATUS_IGNORE);
            }
        }
    }
};

template <class Item> void append(std::vector<Item>& whole, const std::vector<Item>& more)
{
    whole.insert(whole.end(), more.begin(), more.end());
}

void append(Part& whole, const Part& part)
{
    for (std::size_t row = 1; row <= part.pattern.rows(); ++row) {
        whole.pattern.row_offsets.push_back(whole.pattern.columns.size() + part.pattern.row_offsets[row]);
    }
    append(whole.pattern.columns, part.pattern.columns);
    append(whole.row_ids, part.row_ids);
    append(whole.values, part.values);
    append(whole.rhs, part.rhs);
    append(whole.weights, part.weights);
    for (const Well& well : part.wells) {
        const auto is_same = [&](const Well& other) { return well.id != Well::whole && well.id == other.id; };
        const auto same = std::find_if(whole.wells.begin(), whole.wells.end(), is_same);
        if (same == whole.wells.end()) {
            whole.wells.push_back(well);
        } else {
            append(same->cells, well.cells);
            append(same->segments, well.segments);
            append(same->b, well.b);
            append(same->c, well.c);
        }
    }
}

} // namespace

std::optional<SystemCopy> gather(const System& system, const Partition& partition)
{
    Part ours = own_part(system, partition.global_ids);
    if (partition.rank > 0) {
        Transfer{partition.communicator, 0}.carry(ours);
        return {};
    }
    for (int rank = 1; rank < partition.ranks; ++rank) {
        Part part{};
        Transfer{partition.communicator, rank}.carry(part);
        append(ours, part);
    }
    std::unordered_map<std::int32_t, std::int32_t> rows;
    for (std::size_t row = 0; row < ours.row_ids.size(); ++row) {
        rows[ours.row_ids[row]] = row;
    }
    renumber_cells(ours, [&](auto id) { return rows.at(id); });
    return ours;
}

} // namespace krylith
