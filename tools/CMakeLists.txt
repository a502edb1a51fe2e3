file(GLOB_RECURSE io_sources CONFIGURE_DEPENDS io/*.cpp)
file(GLOB_RECURSE converter_sources CONFIGURE_DEPENDS converter/*.cpp)
if(MINNOW_DESKTOP_FORMATS)
  foreach(name jpeg spng webpdemux webp stb gif tiff exif zip)
    find_library(MINNOW_${name}_LIBRARY ${name} REQUIRED)
    list(APPEND io_libraries ${MINNOW_${name}_LIBRARY})
  endforeach()
  list(FILTER io_sources EXCLUDE REGEX "/no_desktop.cpp$")
else()
  list(FILTER io_sources EXCLUDE REGEX "/io/desktop/")
endif()

# Files of arrays, images and text.
add_library(minnow_io STATIC ${io_sources})
target_include_directories(minnow_io PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(minnow_io PUBLIC minnow_internals minnow_static PRIVATE ${io_libraries})

foreach(format tflite mnn)
  list(APPEND format_headers ${CMAKE_CURRENT_BINARY_DIR}/${format}_generated.h)
  add_custom_command(
    OUTPUT ${format}_generated.h
    COMMAND ${FLATC} --cpp --scoped-enums --reflect-types ${CMAKE_CURRENT_SOURCE_DIR}/converter/${format}/${format}.fbs
    DEPENDS converter/${format}/${format}.fbs)
endforeach()
add_library(minnow_converter STATIC ${converter_sources} ${format_headers})
target_include_directories(minnow_converter SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(minnow_converter PUBLIC minnow_io)
# Else reading a FlexBuffer needs more of FlatBuffers than its headers.
set_source_files_properties(converter/tflite/operators.cpp PROPERTIES COMPILE_DEFINITIONS FLATBUFFERS_LOCALE_INDEPENDENT=0)

file(GLOB quantizer_sources CONFIGURE_DEPENDS quantizer/*.cpp)
add_library(minnow_quantizer STATIC ${quantizer_sources})
target_link_libraries(minnow_quantizer PUBLIC minnow_io)

add_library(minnow_front_end STATIC cli/console.cpp cli/front_end.cpp)
target_link_libraries(minnow_front_end PUBLIC minnow_converter)

# The commands, which the Python package has too.
file(GLOB command_sources CONFIGURE_DEPENDS cli/*.cpp)
list(FILTER command_sources EXCLUDE REGEX "/(main|console|front_end).cpp$")
if(NOT with_glslang)
  list(FILTER command_sources EXCLUDE REGEX "/precompile.cpp$")
endif()
add_library(minnow_commands STATIC ${command_sources})
target_compile_definitions(minnow_commands PRIVATE MINNOW_PRECOMPILES=$<BOOL:${with_glslang}>)
target_link_libraries(minnow_commands PUBLIC minnow_front_end minnow_quantizer)

add_executable(minnow_cli cli/main.cpp)
target_link_libraries(minnow_cli PRIVATE minnow_commands)
set_target_properties(minnow_cli PROPERTIES OUTPUT_NAME minnow)

add_executable(minnow_benchmark benchmark/main.cpp)
target_link_libraries(minnow_benchmark PRIVATE minnow_front_end)
set_target_properties(minnow_benchmark PROPERTIES OUTPUT_NAME benchmark.out)

add_executable(minnow_kernel_benchmark benchmark/kernels.cpp)
target_link_libraries(minnow_kernel_benchmark PRIVATE minnow_commands)
set_target_properties(minnow_kernel_benchmark PROPERTIES OUTPUT_NAME kernels.out)

# Parsing a command line needs no speed, and CLI11 compiles in a third of the time so.
set_source_files_properties(cli/command_line.cpp cli/inspect.cpp cli/profile.cpp benchmark/main.cpp
                            PROPERTIES COMPILE_OPTIONS -O0)
minnow_unity_build(minnow_io minnow_converter minnow_quantizer minnow_front_end minnow_commands)
# These spend their time in the runtime, so their own code is optimized only lightly, which compiles faster.
foreach(target minnow_converter minnow_front_end minnow_commands minnow_kernel_benchmark)
  target_compile_options(${target} PRIVATE $<$<CONFIG:Release>:-O1>)
endforeach()
