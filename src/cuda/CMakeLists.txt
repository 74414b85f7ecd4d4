conrod_layer(cuda USES plan reference)
