cmake_minimum_required(VERSION 3.21)
project(thermostat LANGUAGES CXX)

set(STEADYGRAD_SOURCE "" CACHE PATH "A copy of steadygrad's source, to use in place of an installed one")
if(STEADYGRAD_SOURCE)
  add_subdirectory(${STEADYGRAD_SOURCE} steadygrad)
elseif(NOT TARGET steadygrad::steadygrad)
  find_package(steadygrad REQUIRED)
endif()

add_executable(thermostat thermostat.cpp)
target_link_libraries(thermostat PRIVATE steadygrad::steadygrad)
