cmake_minimum_required(VERSION 3.21)
project(steadygrad VERSION 0.1.0 LANGUAGES CXX)

option(STEADYGRAD_PYTHON "Build the Python extension" OFF)
option(STEADYGRAD_PROGRAMS "Build the C++ benchmark and example" ${PROJECT_IS_TOP_LEVEL})
if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()

# The engine is header-only, so it is compiled for the instruction set of whatever includes it.
find_package(Threads REQUIRED)
add_library(steadygrad INTERFACE)
add_library(steadygrad::steadygrad ALIAS steadygrad)
target_compile_features(steadygrad INTERFACE cxx_std_20)
target_link_libraries(steadygrad INTERFACE Threads::Threads)
target_include_directories(steadygrad INTERFACE
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/cpp/include> $<INSTALL_INTERFACE:include>)
target_include_directories(steadygrad SYSTEM INTERFACE
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/cpp/third_party/eigen>
  $<INSTALL_INTERFACE:include/steadygrad/third_party/eigen>)

# GCC 12 reports false uninitialised values inside its own AVX-512 headers.
set(STEADYGRAD_WARNINGS -Wall -Wextra
  $<$<CXX_COMPILER_ID:GNU>:-Wno-uninitialized -Wno-maybe-uninitialized -Wno-psabi>)

include(cmake/install.cmake)
if(STEADYGRAD_PYTHON)
  add_subdirectory(cpp/bindings)
endif()
if(STEADYGRAD_PROGRAMS AND NOT SKBUILD)
  add_subdirectory(bench/cpp)
  add_subdirectory(examples/cpp)
endif()
