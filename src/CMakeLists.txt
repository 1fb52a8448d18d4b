# The schemas are compiled under the path singa-like/proto, so that no other library's clash.
set(generated ${PROJECT_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${generated})
file(GLOB schemas CONFIGURE_DEPENDS proto/*.proto)
foreach(schema IN LISTS schemas)
  get_filename_component(name ${schema} NAME_WE)
  set(stem ${generated}/singa-like/proto/${name})
  add_custom_command(OUTPUT ${stem}.pb.cc ${stem}.pb.h
    COMMAND protobuf::protoc -Isinga-like/proto=${CMAKE_CURRENT_SOURCE_DIR}/proto
            --cpp_out=${generated} singa-like/proto/${name}.proto
    DEPENDS ${schemas} VERBATIM)
  list(APPEND schema_sources ${stem}.pb.cc)
endforeach()
set_source_files_properties(${schema_sources} PROPERTIES COMPILE_OPTIONS -w)
add_custom_target(singa-schemas DEPENDS ${schema_sources})

# Most of the library only decides what to compute, and is optimised for size. singa-fast has the
# folders whose own loops take time.
add_library(singa-fast OBJECT)
singa_add_folders(singa-fast core/device core/device/cpu data/image data/text)
add_library(singa SHARED ${schema_sources} $<TARGET_OBJECTS:singa-fast>)
add_library(singa::singa ALIAS singa)
singa_add_folders(singa core core/autograd core/group core/tensor
                  model model/layer model/loss model/optimizer model/net model/onnx
                  io data data/array data/libsvm data/mask data/table hub serve job job/init
                  convert convert/caffe convert/onnx train train/report c_api)
set_target_properties(singa PROPERTIES OUTPUT_NAME singa-like LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
target_compile_options(singa PRIVATE $<$<CONFIG:Release>:-Os>)
target_compile_options(singa-fast PRIVATE $<$<CONFIG:Release>:-O2>
  "$<$<CXX_COMPILER_ID:GNU>:-fno-reorder-blocks-and-partition;-fno-align-jumps;--param=vect-epilogues-nomask=0>")
target_link_options(singa PRIVATE
  LINKER:--gc-sections,-Bsymbolic-functions,--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)

# Highway reads each of these once for every instruction set, so they stay units of their own.
file(GLOB kernels CONFIGURE_DEPENDS core/device/cpu/kernels/*.cc)
target_sources(singa-fast PRIVATE ${kernels})
set_source_files_properties(${kernels} PROPERTIES COMPILE_OPTIONS "-O3;-ffp-contract=fast")
if(SINGA_SANITIZE)  # The fuzzer follows the coverage of all but the kernels.
  set_source_files_properties(${kernels} PROPERTIES
    COMPILE_OPTIONS "-ffp-contract=fast;-fno-sanitize=fuzzer-no-link")
endif()
# int8 gives the same bits on every instruction set, so no multiplication is fused with an addition.
list(FILTER kernels INCLUDE REGEX "/int8_[a-z_]*\\.cc$")
set_property(SOURCE ${kernels} APPEND PROPERTY COMPILE_OPTIONS -ffp-contract=off)

foreach(part singa singa-fast)
  singa_configure(${part})
  add_dependencies(${part} singa-schemas)
  target_compile_definitions(${part} PRIVATE SINGA_VERSION="${PROJECT_VERSION}")
  set_target_properties(${part} PROPERTIES VISIBILITY_INLINES_HIDDEN ON POSITION_INDEPENDENT_CODE ON)
  # The last two make Arm compute as x86 does.
  target_compile_options(${part} PRIVATE -fno-math-errno -fno-semantic-interposition -ffp-contract=off -fsigned-char
                         "$<$<BOOL:${SINGA_SANITIZE}>:-O1;-fsanitize=fuzzer-no-link>")
  target_include_directories(${part}
    PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>
    PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
  target_include_directories(${part} SYSTEM PUBLIC $<BUILD_INTERFACE:${generated}>)
  target_link_libraries(${part}
    PUBLIC protobuf::libprotobuf fmt::fmt glog::glog Threads::Threads
    PRIVATE hwy::hwy OpenMP::OpenMP_CXX ZLIB::ZLIB nlohmann_json::nlohmann_json
            Iconv::Iconv singa_utf8proc singa_pcre2 singa_other_headers
            JPEG::JPEG PNG::PNG ${CMAKE_DL_LIBS})
endforeach()

# Only `devices --check` and the tests need the list of cases.
add_library(singa-check STATIC)
singa_configure(singa-check)
singa_add_folders(singa-check check)
target_compile_options(singa-check PRIVATE -Os)
target_include_directories(singa-check PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(singa-check PUBLIC singa)

add_executable(singa-like)
singa_configure(singa-like)
singa_add_folders(singa-like cli)
target_compile_options(singa-like PRIVATE -O1)  # It only parses and prints, so it may build fast.
target_compile_definitions(singa-like PRIVATE SINGA_VERSION="${PROJECT_VERSION}")
target_link_libraries(singa-like PRIVATE singa-check CLI11::CLI11 nlohmann_json::nlohmann_json)

if(SINGA_HAS_MPI)
  add_subdirectory(core/group/mpi)
endif()
if(SINGA_HAS_CUDA)
  add_subdirectory(core/device/cuda)
endif()
