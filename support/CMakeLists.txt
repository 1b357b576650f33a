file(GLOB sources CONFIGURE_DEPENDS *.cpp os/${ZLUDA_SYSTEM}/*.cpp)
add_library(zluda_support STATIC ${sources})
target_link_libraries(zluda_support PUBLIC Threads::Threads ${CMAKE_DL_LIBS} )
