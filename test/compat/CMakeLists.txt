file(GLOB programs CONFIGURE_DEPENDS */program.cc)
foreach(source IN LISTS programs)
  cmake_path(GET source PARENT_PATH folder)
  cmake_path(GET folder FILENAME release)
  add_executable(singa-compat-${release} ${source})
  singa_configure(singa-compat-${release})
  target_compile_options(singa-compat-${release} PRIVATE -O0)
  target_link_libraries(singa-compat-${release} PRIVATE singa::singa)
  # It must never change, whatever a later linter thinks of it.
  set_target_properties(singa-compat-${release} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
  add_test(NAME compat-${release} COMMAND singa-compat-${release} ${folder})
endforeach()

target_sources(singa-tests PRIVATE releases_test.cc)
