# minnow_embed(DIRECTORY FILE...): for each file a.b, writes DIRECTORY/embedded/a_b.hpp, which holds its text as
# `minnow::impl::embedded::a_b`. CMake runs again when one of the files changes.
function(minnow_embed directory)
  foreach(path IN LISTS ARGN)
    cmake_path(GET path FILENAME name)
    string(MAKE_C_IDENTIFIER ${name} name)
    file(READ ${path} text)
    file(CONFIGURE OUTPUT ${directory}/embedded/${name}.hpp @ONLY CONTENT [[
#pragma once
#include <string_view>
namespace minnow::impl::embedded {
inline constexpr std::string_view @name@ = R"minnow(@text@)minnow";
}
]])
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${path})
  endforeach()
endfunction()
