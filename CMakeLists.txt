cmake_minimum_required(VERSION 3.21...4.1)

file(STRINGS pyproject.toml version_line REGEX "^version = ")
string(REGEX MATCH "[0-9]+\\.[0-9]+\\.[0-9]+" version "${version_line}")
project(smo VERSION ${version} LANGUAGES CXX)

option(SMO_PYTHON "Build the Python module smo._core" OFF)
option(SMO_TESTS "Build the C++ tests and the example" OFF)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(SMO_WARNINGS -Wall -Wextra -Wpedantic)
if(MSVC)
  list(TRANSFORM SMO_WARNINGS PREPEND /clang:)  # To clang-cl, -Wall means every warning there is.
  list(APPEND SMO_WARNINGS -D_CRT_SECURE_NO_WARNINGS)
endif()

# Under Microsoft's ABI, older versions of Clang declare AVX only if it is on everywhere.
if(WIN32 AND (NOT CMAKE_CXX_COMPILER_ID STREQUAL Clang
              OR (CMAKE_CXX_SIMULATE_ID STREQUAL MSVC AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 19)))
  message(FATAL_ERROR
    "On Windows smo needs Clang 19 or later, not ${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION}. "
    "Install Visual Studio's \"C++ Clang tools for Windows\". Then give pip "
    "--config-settings=cmake.args=-TClangCL, or give CMake -T ClangCL.")
endif()

find_package(Threads REQUIRED)
add_library(smo INTERFACE)
add_library(smo::smo ALIAS smo)
target_include_directories(smo INTERFACE
  $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/cpp/include> $<INSTALL_INTERFACE:include>)
target_compile_features(smo INTERFACE cxx_std_20)
target_link_libraries(smo INTERFACE Threads::Threads)

# The wheel installs these inside the package, so find_package works from there too.
include(CMakePackageConfigHelpers)
write_basic_package_version_file(smoConfigVersion.cmake COMPATIBILITY SameMinorVersion ARCH_INDEPENDENT)
install(DIRECTORY cpp/include/ DESTINATION include)
install(TARGETS smo EXPORT smoTargets)
install(EXPORT smoTargets NAMESPACE smo:: DESTINATION share/cmake/smo)
install(FILES cmake/smoConfig.cmake ${CMAKE_CURRENT_BINARY_DIR}/smoConfigVersion.cmake
  DESTINATION share/cmake/smo)

if(SMO_PYTHON)
  find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
  find_package(pybind11 CONFIG REQUIRED)
  file(GLOB bindings CONFIGURE_DEPENDS cpp/bindings/*.cpp)
  pybind11_add_module(_core NO_EXTRAS ${bindings})
  # Each translation unit compiles pybind11 and the vector loops anew. Two are about equally long.
  set_target_properties(_core PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
  set_source_files_properties(cpp/bindings/train.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
  target_link_libraries(_core PRIVATE smo::smo)
  target_compile_options(_core PRIVATE ${SMO_WARNINGS})
  install(TARGETS _core DESTINATION .)
endif()

if(SMO_TESTS)
  enable_testing()
  add_subdirectory(tests/cpp)
endif()
