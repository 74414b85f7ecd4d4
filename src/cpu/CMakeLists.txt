if(TARGET conrod_plan AND TARGET conrod_reference)
  conrod_layer(cpu USES plan reference)
endif()
