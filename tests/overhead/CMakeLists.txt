add_library(heap-counter MODULE heap_counter.cpp)
add_dependencies(heap-counter failing-hip failing-ze)

zluda_test(NAME overhead LABEL overhead
    ENVIRONMENT "ZLUDA_TOOLS=${ZLUDA_TOOLS}"
        "PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/cli:${PROJECT_SOURCE_DIR}/tests/survival:${CMAKE_CURRENT_SOURCE_DIR}"
    COMMAND "${Python3_EXECUTABLE}" -B -m unittest -v test_overhead)
