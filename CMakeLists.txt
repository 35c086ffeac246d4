cmake_minimum_required(VERSION 3.18...4.0)
project(feedline LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

find_package(Threads REQUIRED)

# Everything but the bindings, which alone know of Python.
file(GLOB core_sources CONFIGURE_DEPENDS native/*/*.cpp)
list(FILTER core_sources EXCLUDE REGEX "/native/bindings/")
add_library(feedline_core STATIC ${core_sources})
target_include_directories(feedline_core PUBLIC native)
target_link_libraries(feedline_core PUBLIC Threads::Threads)
# A fused multiply-add rounds once, so it would change bytes between processors.
target_compile_options(feedline_core PUBLIC -ffp-contract=off PRIVATE -Wall -Wextra)

# Without scikit-build-core only the core is built: for cross-compiling and for sanitizers.
if(SKBUILD)
  find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
  find_package(nanobind CONFIG REQUIRED)
  file(GLOB binding_sources CONFIGURE_DEPENDS native/bindings/*.cpp)
  # With its symbols, which are small, so that a profiler can name the kernels.
  nanobind_add_module(_native NOSTRIP ${binding_sources})
  target_link_libraries(_native PRIVATE feedline_core)
  install(TARGETS _native LIBRARY DESTINATION feedline)
endif()
