set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(triple aarch64-linux-gnu)
set(folder build-arm)
include(${CMAKE_CURRENT_LIST_DIR}/DebianCross.cmake)
