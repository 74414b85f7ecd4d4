conrod_layer(reference USES ir)
# Every engine load folds its weights through these, so their loops are vectorised.
set_source_files_properties(elements.cpp map.cpp PROPERTIES COMPILE_OPTIONS "-O3;-fno-trapping-math")
