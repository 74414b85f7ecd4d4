# The report's page is put together from page/ and dagre, and travels in the library as text.
find_file(CONROD_DAGRE dagre.min.js
          PATHS /usr/share/nodejs/dagre/dist /usr/local/lib/node_modules/dagre/dist
          DOC "The browser bundle of dagre 0.8")
if(NOT CONROD_DAGRE)
  message(FATAL_ERROR "dagre.min.js was not found: install node-dagre-layout, "
                      "or give the file with -DCONROD_DAGRE=PATH")
endif()

block()
  set(page ${CMAKE_CURRENT_LIST_DIR}/page)
  function(read_parts variable)
    set(whole "")
    foreach(path ${ARGN})
      file(READ ${path} text)
      string(APPEND whole "${text}\n")
      set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${path})
    endforeach()
    set(${variable} "${whole}" PARENT_SCOPE)
  endfunction()

  set(scripts common model fold summary details colours layout graph kernels charts main)
  list(TRANSFORM scripts REPLACE ".+" "${page}/\\0.js")
  read_parts(SCRIPT ${scripts})
  read_parts(STYLE ${page}/style.css ${page}/drawings.css)
  read_parts(NOTICE ${page}/NOTICE)
  read_parts(DAGRE ${CONROD_DAGRE})
  read_parts(skeleton ${page}/index.html)
  string(REGEX REPLACE "//# sourceMappingURL=[^\n]*" "" DAGRE "${DAGRE}")
  string(CONFIGURE "${skeleton}" PAGE @ONLY)
  configure_file(${page}/page.cpp.in report_page.cpp @ONLY)
endblock()
target_sources(conrod_tools PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/report_page.cpp)
