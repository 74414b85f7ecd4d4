// Picture files. In memory a picture is uint8 [height, width, 3], in RGB.
#pragma once

#include <string>
#include <string_view>

#include "base/tensor.h"

namespace conrod::tools {

/// Whether a file that starts so is a picture, readable or not.
bool is_picture(std::string_view head);
bool has_picture_extension(std::string_view path);

/// Upright, as its EXIF data says. Alpha is dropped, and 16 bits give their upper 8. An error gives
/// the reason alone.
Tensor decode_picture(std::string_view content);

/// Whether `write_picture` knows the format that the name asks for.
bool is_writable_picture(std::string_view path);
void write_picture(const std::string& path, const Tensor& picture);

}  // namespace conrod::tools
