find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 CONFIG REQUIRED)

# One extension per instruction-set level. Two levels in one binary would share Eigen's weak symbols,
# whose alignments differ.
set(all_levels baseline)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  list(APPEND all_levels v3 v4)
endif()
set(STEADYGRAD_LEVELS "${all_levels}" CACHE STRING "Levels to build: baseline, v3, v4")
set(flags_v3 -march=x86-64-v3)
set(flags_v4 -march=x86-64-v4 -mprefer-vector-width=512)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
foreach(level IN LISTS STEADYGRAD_LEVELS)
  if(NOT level IN_LIST all_levels)
    message(FATAL_ERROR "STEADYGRAD_LEVELS has '${level}', but this processor family's levels are: ${all_levels}")
  endif()
  pybind11_add_module(_core_${level} NO_EXTRAS ${sources})
  target_link_libraries(_core_${level} PRIVATE steadygrad)
  target_compile_definitions(_core_${level} PRIVATE STEADYGRAD_MODULE=_core_${level})
  target_compile_options(_core_${level} PRIVATE ${flags_${level}} ${STEADYGRAD_WARNINGS} -fno-math-errno -fno-trapping-math)
  install(TARGETS _core_${level} DESTINATION steadygrad COMPONENT python)
endforeach()

# Tells Python which of them this processor can run.
Python_add_library(_cpu MODULE WITH_SOABI cpu/levels.cpp)
target_compile_features(_cpu PRIVATE cxx_std_20)
install(TARGETS _cpu DESTINATION steadygrad COMPONENT python)
