# Each NAME.cc is the program example-NAME, and a test that runs it with --quick. An example checks
# its own result, and exits with 77 where the data set that it needs is not installed.
file(GLOB examples CONFIGURE_DEPENDS *.cc)
foreach(source IN LISTS examples)
  cmake_path(GET source STEM name)
  add_executable(example-${name} ${source})
  singa_configure(example-${name})
  target_compile_options(example-${name} PRIVATE -O1)  # The library does the work.
  target_link_libraries(example-${name} PRIVATE singa::singa)
  add_test(NAME example-${name} COMMAND example-${name} --quick)
  set_tests_properties(example-${name} PROPERTIES SKIP_RETURN_CODE 77)
endforeach()
