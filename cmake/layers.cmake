# Most of a file's compile time goes into the headers that its neighbours include too. So each folder
# of a target is one unit, but for the files that have flags of their own.
function(conrod_unite target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${CONROD_UNITY} UNITY_BUILD_MODE GROUP)
  get_target_property(sources ${target} SOURCES)
  foreach(source ${sources})
    cmake_path(ABSOLUTE_PATH source)
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(GET folder FILENAME group)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
  endforeach()
endfunction()

# Makes the current folder the library conrod_NAME, which may include only the layers in USES.
#
# Each layer's include folder holds nothing but a link to that layer, so an include that points
# the wrong way along the road does not compile.
function(conrod_layer name)
  cmake_parse_arguments(LAYER "" "" "USES" ${ARGN})
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  add_library(conrod_${name} STATIC ${sources})
  conrod_unite(conrod_${name})

  set(visible ${PROJECT_BINARY_DIR}/layers/${name})
  file(MAKE_DIRECTORY ${visible})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR} ${visible}/${name} SYMBOLIC)
  target_include_directories(conrod_${name} PUBLIC ${visible})

  list(TRANSFORM LAYER_USES PREPEND conrod_)
  target_link_libraries(conrod_${name} PUBLIC ${LAYER_USES})
endfunction()
