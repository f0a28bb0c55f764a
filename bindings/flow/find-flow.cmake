# SPDX-License-Identifier: GPL-3.0-or-later
# Sets FLOW_VERSION, FLOW_LIBRARIES, FLOW_LIBRARY_DIRS and FLOW_INCLUDE_DIRS for the program FLOW. OPM's own CMake
# packages would need everything that Flow was built with, which Debian does not install with them.

# The adapter replaces functions inside Flow, so it fits only releases that it knows.
set(releases 2022.10 2024.10 2025.10 2026.04)

find_program(program NAMES "${FLOW}")
if(NOT program)
  message(FATAL_ERROR "Cannot find '${FLOW}'. Install OPM Flow (Debian: libopm-simulators-bin), or name it in FLOW.")
endif()

execute_process(COMMAND "${program}" --version OUTPUT_VARIABLE printed OUTPUT_STRIP_TRAILING_WHITESPACE)
string(REGEX REPLACE "^[^ ]* " "" FLOW_VERSION "${printed}")
if(NOT FLOW_VERSION IN_LIST releases)
  list(JOIN releases ", " releases)
  message(FATAL_ERROR "The adapter fits Flow ${releases}, but ${program} is '${printed}'.")
endif()

# The very libraries that this Flow loads.
execute_process(COMMAND ldd "${program}" OUTPUT_VARIABLE loaded ERROR_QUIET)
get_filename_component(program "${program}" REALPATH)
get_filename_component(folder "${program}" DIRECTORY)
set(prefixes "${folder}/..")
foreach(name opmsimulators opmcommon dunecommon)
  if(NOT loaded MATCHES "lib${name}\\.so[^ ]* => (/[^\n]*) \\(0x")
    message(FATAL_ERROR "${program} does not load a shared lib${name}, so the adapter cannot hook into it. "
      "Build Flow with -DBUILD_SHARED_LIBS=ON.")
  endif()
  list(APPEND FLOW_LIBRARIES "${CMAKE_MATCH_1}")
  get_filename_component(folder "${CMAKE_MATCH_1}" DIRECTORY)
  list(APPEND FLOW_LIBRARY_DIRS "${folder}")
  list(APPEND prefixes "${folder}/.." "${folder}/../..")
endforeach()

foreach(header opm/simulators/linalg/WellOperators.hpp opm/common/OpmLog/OpmLog.hpp dune/common/fvector.hh
    dune/istl/bcrsmatrix.hh boost/property_tree/json_parser.hpp)
  find_path(folder_of_${header} ${header} HINTS ${prefixes} PATH_SUFFIXES include)
  set(folder "${folder_of_${header}}")
  if(NOT folder)
    message(FATAL_ERROR "Cannot find ${header}. Install Flow's headers (Debian: libopm-simulators-dev and "
      "libdune-istl-dev), or add their prefix to CMAKE_PREFIX_PATH.")
  endif()
  list(APPEND FLOW_INCLUDE_DIRS "${folder}")
endforeach()
