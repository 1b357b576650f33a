# scripts/test windows runs these under Wine.
if(NOT WIN32)
    add_executable(disassembly-server disassembly_server.cpp)
    target_link_libraries(disassembly-server PRIVATE ext::llvm)
    return()
endif()

add_executable(wsl wsl.cpp linux_process.cpp)
add_executable(smoke smoke.cpp)
target_link_libraries(smoke PRIVATE ext::cuda_headers)
target_link_options(wsl PRIVATE -municode)
target_link_options(smoke PRIVATE -municode)
add_custom_target(zluda-smoke-test DEPENDS smoke wsl zluda)
