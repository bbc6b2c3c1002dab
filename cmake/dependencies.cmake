# Every library is a Debian 12 package, linked statically so that the binary needs only glibc and libgcc.

function(static_library target name)
  find_library(${target}_ARCHIVE lib${name}.a REQUIRED)
  add_library(${target} STATIC IMPORTED GLOBAL)
  set_target_properties(${target} PROPERTIES IMPORTED_LOCATION ${${target}_ARCHIVE})
endfunction()

static_library(ZLIB z)
static_library(RE2 re2)
static_library(PUGIXML pugixml)
static_library(BOOST_JSON boost_json)
static_library(PROTOBUF_LITE protobuf-lite)

add_library(fmt STATIC cmake/fmt_library.cpp)

find_program(PROTOC protoc REQUIRED)
set(generated ${CMAKE_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${generated})
add_custom_command(
  OUTPUT ${generated}/wire/helper.pb.cc ${generated}/wire/helper.pb.h
  COMMAND ${PROTOC} -I ${CMAKE_SOURCE_DIR}/src --cpp_out=${generated} wire/helper.proto
  DEPENDS src/wire/helper.proto)
add_library(messages STATIC ${generated}/wire/helper.pb.cc)
target_include_directories(messages SYSTEM PUBLIC ${generated})
target_link_libraries(messages PUBLIC PROTOBUF_LITE)
