include(${PROJECT_SOURCE_DIR}/cmake/Embed.cmake)

find_package(Threads REQUIRED)
find_package(SPIRV-Tools-opt REQUIRED)
find_package(SPIRV-Tools-link REQUIRED)
find_package(glslang REQUIRED)
find_program(FLATC flatc REQUIRED)
# Of these we use only headers.
foreach(header fmt/format.h flatbuffers/flatbuffers.h vulkan/vulkan_core.h CL/cl.h xxhash.h)
  string(MAKE_C_IDENTIFIER MINNOW_${header} variable)
  find_path(${variable} ${header} REQUIRED)
  list(APPEND header_directories ${${variable}})
endforeach()

set(generated ${PROJECT_BINARY_DIR}/generated)
foreach(schema model cache)
  list(APPEND schema_headers ${generated}/${schema}_generated.h)
  add_custom_command(
    OUTPUT ${generated}/${schema}_generated.h
    COMMAND ${FLATC} --cpp --cpp-std c++17 --scoped-enums --gen-object-api -o ${generated}
            ${PROJECT_SOURCE_DIR}/schema/${schema}.fbs
    DEPENDS ${PROJECT_SOURCE_DIR}/schema/${schema}.fbs)
endforeach()
file(GLOB_RECURSE kernel_texts CONFIGURE_DEPENDS *.kernel *.glsl *.cl)
minnow_embed(${generated} ${kernel_texts})

# What lies behind the public headers. The tools and the tests use it too.
add_library(minnow_internals INTERFACE)
target_include_directories(minnow_internals INTERFACE ${CMAKE_CURRENT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)
target_include_directories(minnow_internals SYSTEM INTERFACE ${generated} ${header_directories})

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
file(GLOB integer_sources CONFIGURE_DEPENDS backend/cpu/simd/integer/*.cpp)
file(GLOB simd_sources CONFIGURE_DEPENDS backend/cpu/simd/*.cpp)
list(APPEND simd_sources ${integer_sources})
list(FILTER sources EXCLUDE REGEX "/backend/cpu/simd/")
add_library(minnow_objects OBJECT ${sources} ${schema_headers})
target_link_libraries(minnow_objects PRIVATE minnow_internals glslang::glslang)
set_source_files_properties(api/library.cpp backend/gpu/cache.cpp
                            PROPERTIES COMPILE_DEFINITIONS MINNOW_VERSION="${PROJECT_VERSION}")
set(objects $<TARGET_OBJECTS:minnow_objects>)

# The microkernels, once for each instruction set.
macro(minnow_add_microkernels name files)
  add_library(minnow_${name} OBJECT ${files})
  target_link_libraries(minnow_${name} PRIVATE minnow_internals)
  target_compile_definitions(minnow_${name} PRIVATE MINNOW_ISA=${name})
  target_compile_options(minnow_${name} PRIVATE -O3 -ffp-contract=fast -fno-math-errno ${ARGN})
  list(APPEND objects $<TARGET_OBJECTS:minnow_${name}>)
endmacro()
minnow_add_microkernels(baseline "${simd_sources}")
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set(avx512 -mavx512f -mavx512vl -mavx512dq -mavx512bw -mfma)
  minnow_add_microkernels(avx2 "${simd_sources}" -mavx2 -mfma -mf16c)
  minnow_add_microkernels(avx512 "${simd_sources}" ${avx512})
  minnow_add_microkernels(avx512_vnni "${integer_sources}" ${avx512} -mavx512vnni)
  minnow_add_microkernels(avx512_bf16 backend/cpu/simd/narrow/gemm.cpp ${avx512} -mavx512bf16)
  # GCC interleaves independent chains on x86 only if asked.
  set_source_files_properties(backend/cpu/simd/pointwise.cpp PROPERTIES
                              COMPILE_OPTIONS "$<$<CXX_COMPILER_ID:GNU>:-fschedule-insns;-fsched-pressure>")
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  minnow_add_microkernels(neon_fp16 backend/cpu/simd/narrow/gemm.cpp -march=armv8.2-a+fp16)
  minnow_add_microkernels(neon_dot "${integer_sources}" -march=armv8.2-a+dotprod)
  minnow_add_microkernels(neon_i8mm "${integer_sources}" -march=armv8.2-a+dotprod+i8mm)
  # GCC would load a tile's factors too early, and spill its sums.
  set_source_files_properties(backend/cpu/simd/gemm.cpp backend/cpu/simd/narrow/gemm.cpp ${integer_sources} PROPERTIES
                              COMPILE_OPTIONS "$<$<CXX_COMPILER_ID:GNU>:-fno-schedule-insns>")
endif()

add_library(minnow SHARED ${objects})
add_library(minnow_static STATIC ${objects})
add_library(minnow::minnow ALIAS minnow)
add_library(minnow::static ALIAS minnow_static)
foreach(library minnow minnow_static)
  set_target_properties(${library} PROPERTIES OUTPUT_NAME minnow ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
  target_include_directories(${library} PUBLIC ${PROJECT_SOURCE_DIR}/include)
  target_link_libraries(${library} PRIVATE glslang::glslang glslang::SPIRV glslang::glslang-default-resource-limits
                                           Threads::Threads ${CMAKE_DL_LIBS})
endforeach()
target_link_options(minnow PRIVATE LINKER:--no-undefined LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/api/exports.map)
