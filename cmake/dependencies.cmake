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
static_library(NGHTTP2 nghttp2)
static_library(BOOST_URL boost_url)
static_library(CRYPTO crypto)
static_library(SSL ssl)
target_link_libraries(SSL INTERFACE CRYPTO)
static_library(SQLITE sqlite3)
static_library(SNAPPY snappy)
static_library(YAML yaml)

add_library(fmt STATIC cmake/fmt_library.cpp)

find_program(PROTOC protoc REQUIRED)
set(generated ${CMAKE_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${generated})
file(GLOB_RECURSE protos RELATIVE ${CMAKE_SOURCE_DIR}/src CONFIGURE_DEPENDS src/*.proto)
foreach(proto ${protos})
  string(REPLACE .proto .pb stem ${generated}/${proto})
  add_custom_command(
    OUTPUT ${stem}.cc ${stem}.h
    COMMAND ${PROTOC} -I ${CMAKE_SOURCE_DIR}/src --cpp_out=${generated} ${proto}
    DEPENDS src/${proto} src/wire/model.proto)
  list(APPEND message_sources ${stem}.cc)
endforeach()
add_library(messages STATIC ${message_sources})
target_include_directories(messages SYSTEM PUBLIC ${generated})
target_link_libraries(messages PUBLIC PROTOBUF_LITE)
