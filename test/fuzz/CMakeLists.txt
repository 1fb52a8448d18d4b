# The targets serve the fuzzer, and the test that replays their samples.
add_library(singa-fuzz-targets OBJECT)
singa_configure(singa-fuzz-targets)
singa_add_folders(singa-fuzz-targets targets)
target_compile_options(singa-fuzz-targets PRIVATE -O1)
target_include_directories(singa-fuzz-targets PUBLIC .. ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(singa-fuzz-targets PUBLIC singa ZLIB::ZLIB nlohmann_json::nlohmann_json)

target_sources(singa-tests PRIVATE replay_test.cc)
target_link_libraries(singa-tests PRIVATE singa-fuzz-targets)

if(SINGA_SANITIZE)
  add_executable(singa-fuzz main.cc)
  singa_configure(singa-fuzz)
  target_link_libraries(singa-fuzz PRIVATE singa-fuzz-targets)
  target_link_options(singa-fuzz PRIVATE -fsanitize=fuzzer)
endif()
