# Writes OUTPUT, a module definition for Windows that exports those functions of OBJECTS whose names match PATTERN.
# PATTERN is as in a version script.
cmake_minimum_required(VERSION 3.25)
list(FILTER OBJECTS EXCLUDE REGEX "[.]pch$")
execute_process(COMMAND "${NM}" --defined-only --extern-only --format=just-symbols ${OBJECTS}
    OUTPUT_VARIABLE names COMMAND_ERROR_IS_FATAL ANY)
string(REPLACE "\n" ";" names "${names}")
string(REPLACE "*" ".*" PATTERN "${PATTERN}")
string(REGEX REPLACE "[; ]+" "|" PATTERN "${PATTERN}")
list(FILTER names INCLUDE REGEX "^(${PATTERN})$")
list(REMOVE_DUPLICATES names)
list(JOIN names "\n" names)
file(WRITE "${OUTPUT}" "EXPORTS\n${names}\n")
