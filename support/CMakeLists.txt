file(GLOB sources CONFIGURE_DEPENDS *.cpp os/${ZLUDA_SYSTEM}/*.cpp)
add_library(zluda_support STATIC ${sources})
target_link_libraries(zluda_support PUBLIC Threads::Threads ${CMAKE_DL_LIBS} )
if(WIN32)
    # See os/windows/libstdcxx.cpp.
    set(conversion _ZNKSt7codecvtIwciE5do_inERiPKcS3_RS3_PwS5_RS5_)
    target_link_options(zluda_support INTERFACE "LINKER:--wrap=${conversion},-u,__wrap_${conversion}")
endif()
