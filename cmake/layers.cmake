# Makes the current folder the library conrod_NAME, which may include only the layers in USES.
#
# Each layer's include folder holds nothing but a link to that layer, so an include that points
# the wrong way along the road does not compile.
function(conrod_layer name)
  cmake_parse_arguments(LAYER "" "" "USES" ${ARGN})
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  add_library(conrod_${name} STATIC ${sources})

  set(visible ${PROJECT_BINARY_DIR}/layers/${name})
  file(MAKE_DIRECTORY ${visible})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR} ${visible}/${name} SYMBOLIC)
  target_include_directories(conrod_${name} PUBLIC ${visible})

  list(TRANSFORM LAYER_USES PREPEND conrod_)
  target_link_libraries(conrod_${name} PUBLIC ${LAYER_USES})
endfunction()
