add_library(zluda_backend STATIC device.cpp)
target_link_libraries(zluda_backend PUBLIC zluda_support)
