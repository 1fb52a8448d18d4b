# Modules that the loader must refuse. The second needs a library that cannot be found.
add_library(singa-absent SHARED faulty_modules/absent.cc)
add_library(singa-stale MODULE faulty_modules/stale.cc)
add_library(singa-needy MODULE faulty_modules/stale.cc)
target_link_libraries(singa-needy PRIVATE singa-absent)
target_link_options(singa-needy PRIVATE LINKER:--no-as-needed)
set_target_properties(singa-needy PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
foreach(target singa-absent singa-stale singa-needy)
  singa_configure(${target})
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)
  set_target_properties(${target} PROPERTIES
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test SKIP_BUILD_RPATH ON)
  add_dependencies(singa-tests ${target})
endforeach()

if(SINGA_HAS_CUDA)
  add_subdirectory(standins)
endif()
