// SPDX-License-Identifier: GPL-3.0-or-later
// Krylith's lines in Flow's log.
#pragma once

#include <string>

namespace krylith {

// All ranks have the same to say, so only the first is heard.
void inform(const std::string& message);
void warn(const std::string& message);

// Ends the run on all ranks. An exception would not: Flow answers those with a shorter time step.
[[noreturn]] void stop(const std::string& message);

} // namespace krylith
