// SPDX-License-Identifier: GPL-3.0-or-later

#include "wells.hpp"

#include "low_rank.hpp"

#include <algorithm>
#include <map>
#include <numeric>
#include <utility>

namespace krylith {

namespace {

// Wells that share a cell answer the same unit vector together, so they become one.
WellCells disjoint_groups(const WellCells& wells)
{
    std::vector<std::size_t> parent(wells.size());
    std::iota(parent.begin(), parent.end(), 0);
    const auto root = [&](std::size_t well) {
        while (parent[well] != well) {
            well = parent[well] = parent[parent[well]];
        }
        return well;
    };
    std::map<std::int32_t, std::size_t> first_well;
    for (std::size_t well = 0; well < wells.size(); ++well) {
        for (const auto cell : wells[well]) {
            const std::size_t group = root(first_well.emplace(cell, well).first->second);
            parent[root(well)] = group;
        }
    }
    WellCells groups(wells.size());
    for (const auto& [cell, well] : first_well) {
        groups[root(well)].push_back(cell);
    }
    return groups;
}

// Each group's dense term of the operator, column-major. One application gives a column of them all.
std::vector<std::vector<double>> dense_terms(const WellCells& groups, std::size_t size, const WellFunction& function)
{
    std::vector<std::vector<std::size_t>> unknowns(groups.size());
    std::size_t most = 0;
    for (std::size_t group = 0; group < groups.size(); ++group) {
        for (std::size_t at = 0; at < groups[group].size() * size; ++at) {
            unknowns[group].push_back(groups[group][at / size] * size + at % size);
        }
        most = std::max(most, unknowns[group].size());
    }
    std::vector<std::vector<double>> terms(groups.size());
    for (std::size_t column = 0; column < most; ++column) {
        for (const auto& own : unknowns) {
            if (column < own.size()) {
                function.x[own[column]] = 1;
            }
        }
        function.apply();
        for (std::size_t group = 0; group < groups.size(); ++group) {
            for (const auto unknown : unknowns[group]) {
                function.x[unknown] = 0;
                const double value = std::exchange(function.y[unknown], 0);
                if (column < unknowns[group].size()) {
                    terms[group].push_back(value);
                }
            }
        }
    }
    return terms;
}

} // namespace

Wells::Wells(const WellCells& cells, std::size_t block_size, const WellFunction& function)
{
    WellCells groups = disjoint_groups(cells);
    auto dense = dense_terms(groups, block_size, function);
    for (std::size_t group = 0; group < groups.size(); ++group) {
        const auto terms = low_rank_terms(std::move(dense[group]), groups[group].size() * block_size);
        if (groups[group].empty()) {
            continue;
        }
        // A well on pressure control has no terms, but CPR plans for its cells all the same.
        // With D = -I, the well's -C^T D^-1 B is the sum of the terms.
        const std::size_t rank = terms.size();
        Factors well{std::move(groups[group]), rank, {}, {}, std::vector<double>(rank * rank)};
        for (std::size_t k = 0; k < rank; ++k) {
            well.d_inverse[k * rank + k] = -1;
        }
        for (std::size_t start = 0; start < well.cells.size() * block_size; start += block_size) {
            for (const auto& [column, row] : terms) {
                std::copy_n(&row[start], block_size, std::back_inserter(well.b));
                std::copy_n(&column[start], block_size, std::back_inserter(well.c));
            }
        }
        factors_.push_back(std::move(well));
    }
}

std::vector<KrylithWell> Wells::views() const
{
    std::vector<KrylithWell> views;
    for (const auto& well : factors_) {
        KrylithWell& view = views.emplace_back();
        view.perforations = well.cells.size();
        view.equations = well.rank;
        view.index_bits = 32;
        view.cells = well.cells.data();
        view.b = well.b.data();
        view.c = well.c.data();
        view.d_inverse = well.d_inverse.data();
    }
    return views;
}

} // namespace krylith
