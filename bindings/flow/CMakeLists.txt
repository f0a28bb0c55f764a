# SPDX-License-Identifier: GPL-3.0-or-later
cmake_minimum_required(VERSION 3.18)
project(krylith-flow LANGUAGES CXX)

# The adapter replaces functions inside Flow, so it fits one release alone.
set(FLOW_VERSION 2022.10)

find_package(krylith 0.1 REQUIRED)
find_package(MPI REQUIRED)
find_package(OpenMP REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(OPM REQUIRED IMPORTED_TARGET "opm-simulators=${FLOW_VERSION}")

add_library(krylith-flow MODULE src/hooks.cpp src/low_rank.cpp src/session.cpp src/wells.cpp)
set_target_properties(krylith-flow PROPERTIES CXX_STANDARD 17 INSTALL_RPATH "$ORIGIN")
target_compile_definitions(krylith-flow PRIVATE HAVE_MPI=1)
target_include_directories(krylith-flow PRIVATE missing)
target_compile_options(krylith-flow PRIVATE -O2 -Wall -Wextra)
target_link_libraries(krylith-flow PRIVATE
  krylith::krylith PkgConfig::OPM opmcommon dunecommon MPI::MPI_CXX OpenMP::OpenMP_CXX ${CMAKE_DL_LIBS})
target_link_options(krylith-flow PRIVATE
  "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/src/exports.map" "LINKER:--no-undefined")

configure_file(krylith-flow.in krylith-flow @ONLY)
install(TARGETS krylith-flow DESTINATION lib)
install(PROGRAMS "${CMAKE_CURRENT_BINARY_DIR}/krylith-flow" DESTINATION bin)
