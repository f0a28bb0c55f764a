# SPDX-License-Identifier: GPL-3.0-or-later
cmake_minimum_required(VERSION 3.18)
project(krylith-flow LANGUAGES CXX)

set(FLOW flow CACHE STRING "The Flow to build for: a path, or a name on PATH")
include(find-flow.cmake)
find_package(krylith 0.1 REQUIRED)
set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI REQUIRED)
find_package(OpenMP REQUIRED)

add_library(krylith-flow MODULE
  src/gather.cpp src/hooks.cpp src/log.cpp src/save.cpp src/session.cpp src/system.cpp src/well_hooks.cpp)
set_source_files_properties(src/well_hooks.cpp PROPERTIES COMPILE_OPTIONS -fno-access-control)
set_target_properties(krylith-flow PROPERTIES INSTALL_RPATH "$ORIGIN;${FLOW_LIBRARY_DIRS}")
if(FLOW_VERSION STREQUAL 2022.10)
  target_compile_features(krylith-flow PRIVATE cxx_std_17)
  target_include_directories(krylith-flow PRIVATE missing)
else()
  target_compile_features(krylith-flow PRIVATE cxx_std_20)
endif()
string(REPLACE . "" release ${FLOW_VERSION})
target_compile_definitions(krylith-flow PRIVATE HAVE_MPI=1 FLOW_RELEASE=${release})
target_include_directories(krylith-flow SYSTEM PRIVATE ${FLOW_INCLUDE_DIRS})
target_compile_options(krylith-flow PRIVATE -O2 -Wall -Wextra)
target_link_libraries(krylith-flow PRIVATE
  krylith::krylith ${FLOW_LIBRARIES} MPI::MPI_CXX OpenMP::OpenMP_CXX ${CMAKE_DL_LIBS})
target_link_options(krylith-flow PRIVATE
  "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/src/exports.map" "LINKER:--no-undefined")

configure_file(krylith-flow.in krylith-flow @ONLY)
install(TARGETS krylith-flow DESTINATION lib)
install(PROGRAMS "${CMAKE_CURRENT_BINARY_DIR}/krylith-flow" DESTINATION bin)
