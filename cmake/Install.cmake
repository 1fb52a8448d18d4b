# The library, the program, the headers, the examples, and the files that find_package(singa-like) and
# pkg-config read. Each finds the others by a relative path, so the prefix can be moved. The CUDA and
# MPI modules install themselves.
include(CMakePackageConfigHelpers)

file(RELATIVE_PATH libraries ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_target_properties(singa-like PROPERTIES INSTALL_RPATH $ORIGIN/${libraries})
set_target_properties(singa singa-like PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS singa EXPORT singa-like-targets)
install(TARGETS singa-like)

install(DIRECTORY include/ TYPE INCLUDE)
foreach(schema job layer model)  # They are the reference of every setting. The others are private.
  install(FILES src/proto/${schema}.proto ${PROJECT_BINARY_DIR}/generated/singa-like/proto/${schema}.pb.h
          DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/singa-like/proto)
endforeach()

install(DIRECTORY examples/ DESTINATION ${CMAKE_INSTALL_DATADIR}/singa-like/examples
        USE_SOURCE_PERMISSIONS PATTERN CMakeLists.txt EXCLUDE PATTERN __pycache__ EXCLUDE)

file(RELATIVE_PATH includes_from_libraries ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/singa-like.pc.in singa-like.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/singa-like.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

set(package ${CMAKE_INSTALL_LIBDIR}/cmake/singa-like)
install(EXPORT singa-like-targets NAMESPACE singa:: DESTINATION ${package})
write_basic_package_version_file(singa-like-config-version.cmake COMPATIBILITY AnyNewerVersion)
configure_file(cmake/singa-like-config.cmake.in singa-like-config.cmake @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/singa-like-config.cmake ${PROJECT_BINARY_DIR}/singa-like-config-version.cmake
        DESTINATION ${package})
