cmake_minimum_required(VERSION 3.18)
project(krylith-examples LANGUAGES C CXX)

find_package(krylith 0.1 REQUIRED)

add_executable(solve solve.c)
target_link_libraries(solve PRIVATE krylith::krylith)

add_executable(wells wells.cpp)
target_link_libraries(wells PRIVATE krylith::static)
