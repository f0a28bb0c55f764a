// SPDX-License-Identifier: GPL-3.0-or-later
// Flow offers its wells only as an operator, which visits each well in turn. During a visit of ours, the hooks
// note a well's matrices in place of applying them.
#pragma once

#include "system.hpp"

#include <functional>

namespace krylith {

std::vector<Well> wells_visited_by(const std::function<void()>& apply_wells, std::size_t block_size);

} // namespace krylith
