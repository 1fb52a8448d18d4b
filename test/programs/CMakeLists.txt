# Tests that are whole programs, written as a user would.
add_test(NAME package COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/package_test.sh ${CMAKE_COMMAND}
         ${PROJECT_SOURCE_DIR} ${PROJECT_BINARY_DIR} $<TARGET_NAME_IF_EXISTS:singa-cuda>)
set_tests_properties(package PROPERTIES
  ENVIRONMENT "CXX=${CMAKE_CXX_COMPILER};CXXFLAGS=${CMAKE_CXX_FLAGS};CMAKE_GENERATOR=${CMAKE_GENERATOR}")
