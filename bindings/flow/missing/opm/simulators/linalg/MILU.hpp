// SPDX-License-Identifier: GPL-3.0-or-later
// FlowLinearSolverParameters.hpp includes this header, which OPM 2022.10 does not install. These
// are the names that it needs; the adapter uses none of them.
#pragma once

#include <string>

namespace Opm {

enum class MILU_VARIANT { ILU };
MILU_VARIANT convertString2Milu(const std::string&);

} // namespace Opm
