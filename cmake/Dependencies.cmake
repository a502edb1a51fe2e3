# Sets FLATC, and `header_directories` and `glslang_libraries` for the library, and finds what the tools need. The pinned
# versions are Debian 12's.
find_package(Threads REQUIRED)
set(with_glslang OFF)
if(MINNOW_VULKAN AND MINNOW_GLSLANG)
  set(with_glslang ON)
  set(glslang_libraries glslang::glslang glslang::SPIRV glslang::glslang-default-resource-limits)
endif()

# minnow_headers(HEADER NAME REPOSITORY TAG FOLDER): a dependency of which only headers are used.
macro(minnow_headers header name repository tag folder)
  if(MINNOW_FETCH_DEPENDENCIES)
    FetchContent_Declare(${name} GIT_REPOSITORY https://github.com/${repository} GIT_TAG ${tag} GIT_SHALLOW ON
                         SOURCE_SUBDIR none)
    FetchContent_MakeAvailable(${name})
    list(APPEND header_directories ${${name}_SOURCE_DIR}/${folder})
  else()
    find_path(MINNOW_${name}_HEADERS ${header} REQUIRED)
    list(APPEND header_directories ${MINNOW_${name}_HEADERS})
  endif()
endmacro()

include(FetchContent)
minnow_headers(fmt/format.h fmt fmtlib/fmt 9.1.0 include)
minnow_headers(flatbuffers/flatbuffers.h flatbuffers google/flatbuffers v2.0.8 include)
minnow_headers(xxhash.h xxhash Cyan4973/xxHash v0.8.1 .)
if(MINNOW_VULKAN)
  minnow_headers(vulkan/vulkan_core.h vulkan KhronosGroup/Vulkan-Headers sdk-1.3.239.0 include)
endif()
if(MINNOW_OPENCL)
  minnow_headers(CL/cl.h opencl KhronosGroup/OpenCL-Headers v2023.02.06 .)
endif()
if(MINNOW_BUILD_TOOLS)
  minnow_headers(CLI/CLI.hpp cli11 CLIUtils/CLI11 v2.1.2 include)
  minnow_headers(nlohmann/json.hpp json nlohmann/json v3.11.2 include)
  minnow_headers(protozero/pbf_reader.hpp protozero mapbox/protozero v1.7.1 include)
endif()

# flatc runs on the host, and must have the headers' version.
if(MINNOW_FETCH_DEPENDENCIES AND NOT FLATC)
  set(host ${PROJECT_BINARY_DIR}/flatc)
  execute_process(COMMAND ${CMAKE_COMMAND} -E env --unset=CC --unset=CXX --unset=SDKROOT ${CMAKE_COMMAND}
                          -S ${flatbuffers_SOURCE_DIR} -B ${host} -DFLATBUFFERS_BUILD_TESTS=OFF
                          -DCMAKE_POLICY_VERSION_MINIMUM=3.5 -DCMAKE_CXX_FLAGS=-w COMMAND_ERROR_IS_FATAL ANY)
  execute_process(COMMAND ${CMAKE_COMMAND} --build ${host} --target flatc --parallel 4 COMMAND_ERROR_IS_FATAL ANY)
  set(FLATC ${host}/flatc CACHE FILEPATH "")
endif()
find_program(FLATC flatc REQUIRED)

if(with_glslang AND MINNOW_FETCH_DEPENDENCIES)
  foreach(part ENABLE_OPT ENABLE_HLSL ENABLE_GLSLANG_BINARIES ENABLE_SPVREMAPPER ENABLE_CTEST BUILD_EXTERNAL)
    set(${part} OFF CACHE BOOL "")
  endforeach()
  set(SKIP_GLSLANG_INSTALL ON CACHE BOOL "")
  FetchContent_Declare(glslang GIT_REPOSITORY https://github.com/KhronosGroup/glslang GIT_TAG 12.0.0 GIT_SHALLOW ON)
  FetchContent_MakeAvailable(glslang)
  # Only an installed glslang has SPIRV/ inside glslang/.
  file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/glslang-headers/glslang)
  file(CREATE_LINK ${glslang_SOURCE_DIR}/SPIRV ${PROJECT_BINARY_DIR}/glslang-headers/glslang/SPIRV SYMBOLIC)
  list(APPEND header_directories ${PROJECT_BINARY_DIR}/glslang-headers)
  # It builds its default limits only with its programs.
  add_library(minnow_glslang_limits STATIC ${glslang_SOURCE_DIR}/StandAlone/ResourceLimits.cpp)
  target_link_libraries(minnow_glslang_limits PRIVATE glslang)
  set(glslang_libraries glslang SPIRV minnow_glslang_limits)
elseif(with_glslang)
  find_package(SPIRV-Tools-opt REQUIRED)
  find_package(SPIRV-Tools-link REQUIRED)
  find_package(glslang REQUIRED)
endif()
