# Each folder with a CMakeLists.txt is a benchmark. scripts/bench builds and runs them.
file(GLOB benchmarks CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(benchmark IN LISTS benchmarks)
    cmake_path(GET benchmark PARENT_PATH folder)
    add_subdirectory("${folder}")
endforeach()
