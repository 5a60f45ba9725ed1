cmake_minimum_required(VERSION 3.20...4.1)
project(tokendex LANGUAGES CXX)

option(TOKENDEX_SANITIZE "Build with Clang's AddressSanitizer and UBSan, and add the fuzzer" OFF)
option(TOKENDEX_UNITY "Compile each folder as one unit, which takes half the time and slows a step by a tenth" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

find_package(Threads REQUIRED)
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module NumPy)
find_package(nanobind CONFIG REQUIRED)

# Containers check their bounds in every build, in libstdc++ and in libc++.
add_compile_definitions(_GLIBCXX_ASSERTIONS _LIBCPP_HARDENING_MODE=_LIBCPP_HARDENING_MODE_FAST)

if(MSVC)
  set(warnings /W3 /bigobj)
  # Otherwise sources are read in the system's code page.
  add_compile_options(/utf-8)
else()
  set(warnings -Wall -Wextra)
endif()

if(TOKENDEX_SANITIZE)
  add_compile_options(-O1 -gline-tables-only -fno-omit-frame-pointer
                      -fsanitize=address,undefined -fno-sanitize-recover=all)
  add_link_options(-fsanitize=address,undefined)
endif()

file(GLOB engine_sources CONFIGURE_DEPENDS core/*/*.cpp)
list(FILTER engine_sources EXCLUDE REGEX "/core/python/[^/]*$")
add_library(engine OBJECT ${engine_sources})
target_include_directories(engine PUBLIC core)
target_compile_options(engine PUBLIC ${warnings})
target_link_libraries(engine PUBLIC Threads::Threads)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND NOT TOKENDEX_UNITY)
  # To read these is more than half of a small file's compile, and nearly every file does.
  target_precompile_headers(engine PRIVATE <algorithm> <map> <optional> <ranges> <string>
                            core/program/program.hpp core/vocabulary/token_trie.hpp)
endif()

file(GLOB module_sources CONFIGURE_DEPENDS core/python/*.cpp)
nanobind_add_module(_core NOMINSIZE NB_SUPPRESS_WARNINGS NB_DOMAIN tokendex ${module_sources})
target_link_libraries(_core PRIVATE engine Python::NumPy)
if(CMAKE_SYSTEM_NAME STREQUAL "Linux")
  # Export one symbol, so that a C++ runtime linked into the module never mixes with the process's own.
  file(CONFIGURE OUTPUT exports.map CONTENT "{ global: PyInit__core; local: *; };\n")
  target_link_options(_core PRIVATE "LINKER:--version-script=${PROJECT_BINARY_DIR}/exports.map")
endif()
set_target_properties(engine _core PROPERTIES UNITY_BUILD ${TOKENDEX_UNITY} UNITY_BUILD_MODE GROUP)
foreach(source IN LISTS engine_sources module_sources)
  cmake_path(GET source PARENT_PATH folder)
  cmake_path(GET folder FILENAME folder)
  set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${folder})
endforeach()
install(TARGETS _core LIBRARY DESTINATION tokendex)

# These are built only on request, and a copy of the sources may lack them.
if(EXISTS ${PROJECT_SOURCE_DIR}/tests/core)
  file(GLOB test_sources CONFIGURE_DEPENDS tests/core/*.cpp)
  add_executable(test_core EXCLUDE_FROM_ALL ${test_sources})
  set_target_properties(test_core PROPERTIES UNITY_BUILD ON)
  target_link_libraries(test_core PRIVATE engine)
  if(NOT MSVC)
    target_compile_options(test_core PRIVATE -O0)
  endif()
endif()
if(TOKENDEX_SANITIZE)
  add_executable(fuzz_load EXCLUDE_FROM_ALL tests/fuzz/load.cpp)
  target_link_libraries(fuzz_load PRIVATE engine)
  # The tests share these objects, and a call for each comparison would slow them much.
  target_compile_options(engine PRIVATE -fsanitize=fuzzer-no-link -fno-sanitize-coverage=trace-cmp,stack-depth)
  target_compile_options(fuzz_load PRIVATE -fsanitize=fuzzer)
  target_link_options(fuzz_load PRIVATE -fsanitize=fuzzer)
endif()
