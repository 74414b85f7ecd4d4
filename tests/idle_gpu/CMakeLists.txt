add_library(conrod_idle_gpu MODULE driver.cpp)
set_target_properties(conrod_idle_gpu PROPERTIES PREFIX "" OUTPUT_NAME libcuda SUFFIX .so.1)
