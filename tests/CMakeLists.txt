add_library(zluda_catch_main STATIC support/catch_main.cpp)
target_compile_options(zluda_catch_main PRIVATE -O0)
target_compile_definitions(zluda_catch_main PUBLIC CATCH_CONFIG_FAST_COMPILE CATCH_CONFIG_NO_POSIX_SIGNALS)

# Each folder with a CMakeLists.txt is a suite.
file(GLOB suites CONFIGURE_DEPENDS */CMakeLists.txt)
if(WIN32)
    list(FILTER suites INCLUDE REGEX "/(api|conformance|windows)/CMakeLists.txt$")
endif()
foreach(suite IN LISTS suites)
    cmake_path(GET suite PARENT_PATH folder)
    add_subdirectory("${folder}")
endforeach()
