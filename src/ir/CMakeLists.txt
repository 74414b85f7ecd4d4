conrod_layer(ir USES base)
