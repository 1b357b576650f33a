# `cmake --install`. Our libraries stay out of the loader's path, so they reach only the programs that ask for them.
set(documents LICENSE-APACHE LICENSE-MIT README.md ARCHITECTURE.md CONTRIBUTING.md)
list(TRANSFORM documents PREPEND "${PROJECT_SOURCE_DIR}/")

if(WIN32)
    set(documentation manual)
    install(TARGETS zluda RUNTIME DESTINATION .)
    install(DIRECTORY "${ZLUDA_BIN_DIR}/" DESTINATION . FILES_MATCHING PATTERN "*.dll" PATTERN zluda-compiler.exe
        PATTERN zluda-conformance.exe)
else()
    set(documentation share/doc/zluda)
    install(TARGETS zluda RUNTIME DESTINATION bin)
    install(DIRECTORY "${ZLUDA_LIB_DIR}" "${ZLUDA_DUMP_DIR}" DESTINATION lib USE_SOURCE_PERMISSIONS)
    install(DIRECTORY "${ZLUDA_LIBEXEC_DIR}" DESTINATION libexec USE_SOURCE_PERMISSIONS)

    add_custom_command(OUTPUT zluda.1
        COMMAND Python3::Interpreter -B "${CMAKE_CURRENT_SOURCE_DIR}/manual.py" $<TARGET_FILE:zluda>
            "${CMAKE_CURRENT_SOURCE_DIR}/zluda.1.in" zluda.1
        DEPENDS zluda manual.py zluda.1.in)
    add_custom_target(zluda-manual ALL DEPENDS zluda.1)
    install(FILES "${CMAKE_CURRENT_BINARY_DIR}/zluda.1" DESTINATION share/man/man1)
    install(FILES zluda.bash DESTINATION share/bash-completion/completions RENAME zluda)
endif()
install(FILES ${documents} DESTINATION ${documentation})
install(DIRECTORY "${PROJECT_SOURCE_DIR}/docs" DESTINATION ${documentation})

# Everything that is installed.
get_property(replacements GLOBAL PROPERTY ZLUDA_REPLACEMENTS)
add_custom_target(zluda-product DEPENDS zluda ${replacements})
foreach(target zluda-manual zluda-conformance)
    if(TARGET ${target})
        add_dependencies(zluda-product ${target})
    endif()
endforeach()
