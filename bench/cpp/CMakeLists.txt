add_executable(steadygrad-bench main.cpp)
target_link_libraries(steadygrad-bench PRIVATE steadygrad::steadygrad)
target_compile_options(steadygrad-bench PRIVATE -march=native -fno-math-errno -fno-trapping-math ${STEADYGRAD_WARNINGS})
