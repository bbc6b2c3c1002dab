# Writes the page's files in `folder` to the source file `output`, as hub/routes_pages.cpp declares them.

set(source "#include <string_view>\nusing namespace std::literals;\nnamespace gpuvigil::hub::web {\n")
foreach(name index.html app.js app.css icon.svg)
  file(READ ${folder}/${name} bytes HEX)
  string(REGEX REPLACE "(..)" "\\\\x\\1" bytes "${bytes}")
  string(MAKE_C_IDENTIFIER ${name} variable)
  string(APPEND source "extern const std::string_view ${variable} = \"${bytes}\"sv;\n")
endforeach()
file(WRITE ${output} "${source}}\n")
