# Writes to OUTPUT the definition of conrod::cuda::kernel_files, which holds the text of FILES.
set(entries "")
foreach(path ${FILES})
  get_filename_component(name ${path} NAME)
  file(READ ${path} text)
  string(APPEND entries "{\"${name}\", R\"embedded(${text})embedded\"},\n")
endforeach()
file(WRITE ${OUTPUT} "#include \"cuda/embedded.h\"
std::span<const conrod::cuda::KernelFile> conrod::cuda::kernel_files() {
static constexpr KernelFile kFiles[] = {
${entries}};
return kFiles;
}
")
