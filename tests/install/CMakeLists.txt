zluda_test(NAME install LABEL install
    ENVIRONMENT "PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/cli:${CMAKE_CURRENT_SOURCE_DIR}" "CMAKE=${CMAKE_COMMAND}"
    COMMAND "${Python3_EXECUTABLE}" -B -m unittest -v test_install)
