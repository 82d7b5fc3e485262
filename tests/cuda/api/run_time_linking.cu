// libnvvm and NVRTC each compile half of a kernel, nvJitLink joins them, and the result runs. Mistakes are named.
#include <nvJitLink.h>
#include <nvrtc.h>
#include <nvvm.h>

#include <string>
#include <vector>

#include "../device/expect.h"

using Options = std::vector<const char*>;

// In the dialect of LLVM 7, with an intrinsic that only NVVM has and a routine of libdevice.
const std::string KERNEL = R"(target triple = "nvptx64-nvidia-cuda"
declare i32 @llvm.nvvm.read.ptx.sreg.tid.x()
declare {i32, i1} @llvm.nvvm.shfl.sync.i32(i32, i32, i32, i32, i32)
declare i32 @__nv_popc(i32)
declare i32 @twice(i32)
define void @kernel(i32* %out) {
  %thread = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %pair = call {i32, i1} @llvm.nvvm.shfl.sync.i32(i32 -1, i32 3, i32 %thread, i32 5, i32 31)
  %other = extractvalue {i32, i1} %pair, 0
  %bits = call i32 @__nv_popc(i32 %other)
  %value = call i32 @twice(i32 %bits)
  %place = getelementptr i32, i32* %out, i32 %thread
  store i32 %value, i32* %place
  ret void
}
!nvvm.annotations = !{!0}
!0 = !{void (i32*)* @kernel, !"kernel", i32 1}
!nvvmir.version = !{!1}
!1 = !{i32 2, i32 0}
)";

template <class Handle, class Size, class Get>
std::string text_of(Handle handle, Size get_size, Get get) {
    size_t size;
    OK(get_size(handle, &size));
    std::string text(size, '?');
    OK(get(handle, text.data()));
    return text;
}

// The code, or else the log.
std::string compile(const std::string& ir, Options options, nvvmResult wanted = NVVM_SUCCESS) {
    nvvmProgram program;
    OK(nvvmCreateProgram(&program));
    OK(nvvmAddModuleToProgram(program, ir.data(), ir.size(), "mine.ll"));
    EQUAL(nvvmCompileProgram(program, options.size(), options.data()), wanted);
    std::string text = wanted ? text_of(program, nvvmGetProgramLogSize, nvvmGetProgramLog)
                              : text_of(program, nvvmGetCompiledResultSize, nvvmGetCompiledResult);
    nvvmProgram stale = program;
    OK(nvvmDestroyProgram(&program));
    EQUAL(nvvmVerifyProgram(stale, 0, nullptr), NVVM_ERROR_INVALID_PROGRAM);
    return text;
}

std::string link(std::vector<std::string> inputs, nvJitLinkResult wanted = NVJITLINK_SUCCESS) {
    nvJitLinkHandle link;
    OK(nvJitLinkCreate(&link, 2, Options{"-arch=sm_90", "-lto"}.data()));
    for (auto& input : inputs) OK(nvJitLinkAddData(link, NVJITLINK_INPUT_LTOIR, input.data(), input.size(), "part"));
    EQUAL(nvJitLinkComplete(link), wanted);
    std::string text = wanted ? text_of(link, nvJitLinkGetErrorLogSize, nvJitLinkGetErrorLog)
                              : text_of(link, nvJitLinkGetLinkedCubinSize, nvJitLinkGetLinkedCubin);
    OK(nvJitLinkDestroy(&link));
    return text;
}

bool has(const std::string& text, const char* part) { return text.find(part) != text.npos; }

std::string with(std::string text, const std::string& old, const char* replacement) {
    return text.replace(text.find(old), old.size(), replacement);
}

int main() {
    nvrtcProgram program;
    OK(nvrtcCreateProgram(&program, "extern \"C\" __device__ int twice(int n) { return 2 * n; }", "", 0, 0, 0));
    OK(nvrtcCompileProgram(program, 1, Options{"-dlto"}.data()));
    std::string twice = text_of(program, nvrtcGetLTOIRSize, nvrtcGetLTOIR);
    std::string kernel = compile(KERNEL, {"-arch=compute_90", "-gen-lto"});

    cudaLibrary_t library;
    cudaKernel_t entry;
    int* out = pinned<int>(32);
    void* arguments[] = {&out};
    OK(cudaLibraryLoadData(&library, link({kernel, twice}).data(), nullptr, nullptr, 0, nullptr, nullptr, 0));
    OK(cudaLibraryGetKernel(&entry, library, "kernel"));
    OK(cudaLaunchKernel(entry, 1, 32, arguments));
    OK(cudaDeviceSynchronize());
    for (int i = 0; i < 32; i++) EQUAL(out[i], 2 * __builtin_popcount(i ^ 5));

    // The latest result serves only the same modules with the same options.
    TRUE(has(compile(KERNEL, {"-arch=compute_80"}), ".target sm_80"));
    TRUE(has(compile(with(KERNEL, "i32 5", "i32 21"), {"-arch=compute_80"}), ", 21, "));

    TRUE(has(compile(with(KERNEL, "ret void", "return"), {}, NVVM_ERROR_COMPILATION), "mine.ll:14"));
    TRUE(has(compile(with(KERNEL, "i32 2, i32 0", "i32 1, i32 0"), {}, NVVM_ERROR_IR_VERSION_MISMATCH), "version 1"));
    TRUE(has(compile(KERNEL, {"-quickly"}, NVVM_ERROR_INVALID_OPTION), "-quickly"));
    TRUE(has(link({kernel}, NVJITLINK_ERROR_INTERNAL), "undefined reference to `twice`"));
    TRUE(has(link({kernel, twice, twice}, NVJITLINK_ERROR_INTERNAL), "multiple definitions"));

    nvJitLinkHandle handle;
    EQUAL(nvJitLinkCreate(&handle, 0, nullptr), NVJITLINK_ERROR_MISSING_ARCH);
    OK(nvJitLinkCreate(&handle, 1, Options{"-arch=sm_80"}.data()));
    EQUAL(nvJitLinkAddData(handle, NVJITLINK_INPUT_PTX, kernel.data(), kernel.size(), 0),
          NVJITLINK_ERROR_ARCH_MISMATCH);
    EQUAL(nvJitLinkAddData(handle, NVJITLINK_INPUT_LTOIR, "x", 1, 0), NVJITLINK_ERROR_LTO_NOT_ENABLED);
    EQUAL(nvJitLinkAddFile(handle, NVJITLINK_INPUT_PTX, "absent.ptx"), NVJITLINK_ERROR_INVALID_INPUT);
    TRUE(has(text_of(handle, nvJitLinkGetErrorLogSize, nvJitLinkGetErrorLog), "absent.ptx"));
}
