add_executable(zluda-ptx-survey survey.cpp)
target_link_libraries(zluda-ptx-survey PRIVATE zluda_ptx_lower)

add_executable(zluda-ptx-speed speed.cpp)
target_link_libraries(zluda-ptx-speed PRIVATE zluda_ptx)
