# The examples read and write images with stb.
find_library(STB_LIBRARY stb REQUIRED)
add_executable(classify classify.c)
add_executable(detect detect.cpp)
foreach(example classify detect)
  target_link_libraries(${example} PRIVATE minnow::minnow ${STB_LIBRARY})
endforeach()
