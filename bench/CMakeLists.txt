# Not built by default. Only the hand-written loop in it, which the library is measured against, is
# compiled for this very processor.
add_executable(bench-incremental EXCLUDE_FROM_ALL incremental.cc)
singa_configure(bench-incremental)
target_compile_options(bench-incremental PRIVATE -O3 -march=native -ffp-contract=fast)
target_link_libraries(bench-incremental PRIVATE singa::singa)

add_executable(bench-small-ops EXCLUDE_FROM_ALL small_ops.cc)
singa_configure(bench-small-ops)
target_link_libraries(bench-small-ops PRIVATE singa::singa)
