/* With this folder on the include path, the runtime's structs have the layouts of CUDA 12. Nothing includes this. */
