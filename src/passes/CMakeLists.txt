conrod_layer(passes USES ir reference)
