cmake_minimum_required(VERSION 3.25)
project(zluda VERSION 0.1.0 LANGUAGES C CXX ASM)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")

option(ZLUDA_TESTS "Build the tests, and offer the benchmarks" ON)

include(cmake/Helpers.cmake)
include(ext/Packages.cmake)

add_compile_options(-Wall -Wextra -Wno-missing-field-initializers -ffunction-sections -fdata-sections)
add_link_options(-fuse-ld=lld -Wl,--gc-sections)
include_directories("${PROJECT_SOURCE_DIR}")

add_subdirectory(support)
add_subdirectory(ptx)
add_subdirectory(ptx/passes)
add_subdirectory(backend)
add_subdirectory(cpu_backend)
add_subdirectory(zluda/compiler)
add_subdirectory(zluda)

if(ZLUDA_TESTS)
    enable_testing()
    add_subdirectory(tests)
    add_subdirectory(bench EXCLUDE_FROM_ALL)
endif()
