zluda_test(NAME cli LABEL cli
    COMMAND "${Python3_EXECUTABLE}" -B -m unittest discover -v -s "${CMAKE_CURRENT_SOURCE_DIR}")
