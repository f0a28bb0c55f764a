// SPDX-License-Identifier: GPL-3.0-or-later
// A system on disk, with the command that solves it.
#pragma once

#include "system.hpp"

#include <filesystem>
#include <string>

namespace krylith {

// `options` are JSON objects, of which the later override the earlier. Returns the command, or throws.
std::string save_system(
    const System& system, const std::vector<std::string>& options, const std::filesystem::path& folder);

} // namespace krylith
