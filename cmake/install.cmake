include(CMakePackageConfigHelpers)

install(TARGETS steadygrad EXPORT steadygradTargets)
install(DIRECTORY cpp/include/steadygrad DESTINATION include)
install(DIRECTORY cpp/third_party DESTINATION include/steadygrad)
install(EXPORT steadygradTargets NAMESPACE steadygrad:: DESTINATION share/cmake/steadygrad)
write_basic_package_version_file(steadygradConfigVersion.cmake COMPATIBILITY SameMinorVersion ARCH_INDEPENDENT)
install(FILES cmake/steadygradConfig.cmake ${PROJECT_BINARY_DIR}/steadygradConfigVersion.cmake
  DESTINATION share/cmake/steadygrad)
