conrod_layer(plan USES ir reference)
