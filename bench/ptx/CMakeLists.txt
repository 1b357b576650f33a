add_executable(zluda-ptx-survey survey.cpp)
target_link_libraries(zluda-ptx-survey PRIVATE zluda_ptx_lower)
