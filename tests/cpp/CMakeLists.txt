option(SMO_TEST_EXAMPLE "Install the engine and build the example against that" ON)

# One translation unit, because each would compile the whole engine.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(smo_tests ${sources})
set_target_properties(smo_tests PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
target_link_libraries(smo_tests PRIVATE smo::smo)
target_compile_options(smo_tests PRIVATE ${SMO_WARNINGS})

if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set(instruction_sets baseline avx2 avxvnni avx512 avx512vnni)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  set(instruction_sets neon)
else()
  set(instruction_sets baseline)
endif()
foreach(name IN LISTS instruction_sets)
  add_test(NAME engine-${name} COMMAND smo_tests)
  set_tests_properties(engine-${name} PROPERTIES ENVIRONMENT SMO_ISA=${name} SKIP_RETURN_CODE 77)
endforeach()

if(SMO_TEST_EXAMPLE)
  set(prefix ${CMAKE_CURRENT_BINARY_DIR}/installed)
  add_test(NAME install COMMAND ${CMAKE_COMMAND} --install ${PROJECT_BINARY_DIR} --prefix ${prefix})
  add_test(NAME example COMMAND ${CMAKE_CTEST_COMMAND}
    --build-and-test ${PROJECT_SOURCE_DIR}/examples/cpp ${CMAKE_CURRENT_BINARY_DIR}/example
    --build-generator ${CMAKE_GENERATOR} --build-noclean
    --build-options -DCMAKE_PREFIX_PATH=${prefix} -DCMAKE_CXX_COMPILER=${CMAKE_CXX_COMPILER}
    --test-command circle)
  set_tests_properties(install PROPERTIES FIXTURES_SETUP installed)
  set_tests_properties(example PROPERTIES
    FIXTURES_REQUIRED installed PASS_REGULAR_EXPRESSION "inside: 1 0, gap")
endif()
