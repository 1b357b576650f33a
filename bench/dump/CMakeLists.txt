add_executable(zluda-dump-speed speed.cpp)
target_link_libraries(zluda-dump-speed PRIVATE zluda_api zluda_support)
target_compile_definitions(zluda-dump-speed PRIVATE "LIBRARY_FOLDER=\"${ZLUDA_LIB_DIR}\"")
add_dependencies(zluda-dump-speed zluda)
