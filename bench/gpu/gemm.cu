// Two cuBLASes side by side on a GPU, with their results compared.
//
//     nvcc -O3 bench/gpu/gemm.cu -o gemm -ldl
//     ./gemm OURS/libcublas.so.13 NVIDIAS/libcublas.so.13
#include <cublas_v2.h>

#include "sides.cuh"

using GemmEx = cublasStatus_t (*)(cublasHandle_t, cublasOperation_t, cublasOperation_t, int, int, int, const void*,
                                  const void*, cudaDataType, int, const void*, cudaDataType, int, const void*, void*,
                                  cudaDataType, int, cublasComputeType_t, cublasGemmAlgo_t);

constexpr size_t room = 1 << 30;
constexpr float one = 1, zero = 0;

struct Bench : Results {
    Library libraries[2];
    cublasHandle_t handles[2];
    cudaStream_t stream;
    void *a, *b, *c[2];

    Bench(char** paths) : libraries{Library(paths[0]), Library(paths[1])} {
        cudaStreamCreate(&stream);
        for (void** buffer : {&a, &b, c, c + 1}) REQUIRE(cudaMalloc(buffer, room) == cudaSuccess);
        for (int side : {0, 1}) {
            void* workspace;
            cudaMalloc(&workspace, 32 << 20);
            CALL(libraries[side], cublasCreate_v2, handles + side);
            CALL(libraries[side], cublasSetStream_v2, handles[side], stream);
            CALL(libraries[side], cublasSetWorkspace_v2, handles[side], workspace, 32 << 20);
        }
    }

    template <class T, class Call>
    void compare(const char* group, const std::string& name, size_t results, Call call) {
        fill<<<1024, 256>>>((T*)a, room / sizeof(T), 1), fill<<<1024, 256>>>((T*)b, room / sizeof(T), 2);
        for (int side : {0, 1}) cudaMemset(c[side], -1, results * sizeof(T)), call(side);
        double error = difference<T>(c[0], c[1], results);
        add(group, name, {stream, [&] { call(0); }}, {stream, [&] { call(1); }}, error, sizeof(T) == 2 ? 5e-3 : 1e-5);
    }

    template <class T>
    void gemm(const char* group, const std::string& way, int m, int n, int k) {
        auto on_a = cublasOperation_t(way[0] == 'T'), on_b = cublasOperation_t(way[1] == 'T');
        cudaDataType type = sizeof(T) == 2 ? CUDA_R_16BF : CUDA_R_32F;
        std::string name = way + " " + std::to_string(m) + "x" + std::to_string(n) + "x" + std::to_string(k);
        compare<T>(group, name, size_t(m) * n, [&](int side) {
            CALL_AS(libraries[side], GemmEx, cublasGemmEx, handles[side], on_a, on_b, m, n, k, &one, a, type,
                    on_a ? k : m, b, type, on_b ? n : k, &zero, c[side], type, m, CUBLAS_COMPUTE_32F,
                    CUBLAS_GEMM_DEFAULT);
        });
    }

    void gemv(cublasOperation_t operation, int m, int n) {
        std::string name = (operation ? "T " : "N ") + std::to_string(m) + "x" + std::to_string(n);
        compare<float>("fp32 GEMV", name, operation ? n : m, [&](int side) {
            CALL(libraries[side], cublasSgemv_v2, handles[side], operation, m, n, &one, (float*)a, m, (float*)b, 1,
                 &zero, (float*)c[side], 1);
        });
    }
};

int main(int count, char** arguments) {
    REQUIRE(count == 3);
    Bench bench(arguments + 1);
    // GPT-2's layers, as outputs and inputs. The vocabulary is padded, as is usual.
    const int layers[][2] = {{2304, 768}, {768, 768}, {3072, 768}, {768, 3072}, {50304, 768}};
    for (int side : {2048, 3072, 4096, 6144, 8192})
        for (auto way : {"NN", "TN"}) bench.gemm<__nv_bfloat16>("bf16 square", way, side, side, side);
    for (auto [out, in] : layers) {
        for (int tokens : {1024, 8192}) bench.gemm<__nv_bfloat16>("bf16 GPT-2", "TN", out, tokens, in);
        bench.gemm<__nv_bfloat16>("bf16 backward", "NN", in, 8192, out);
        bench.gemm<__nv_bfloat16>("bf16 backward", "NT", in, out, 8192);
        for (int tokens : {32, 128}) bench.gemm<__nv_bfloat16>("bf16 few rows", "TN", out, tokens, in);
    }
    for (auto way : {"NN", "NT", "TN", "TT"}) bench.gemm<float>("fp32 GEMM", way, 4096, 4096, 4096);
    for (int side : {1024, 2048, 8192}) bench.gemm<float>("fp32 GEMM", "NN", side, side, side);
    for (int layer = 0; layer < 4; layer++)
        bench.gemm<float>("fp32 GEMM", "TN", layers[layer][0], 4096, layers[layer][1]);
    for (auto operation : {CUBLAS_OP_N, CUBLAS_OP_T}) {
        for (int side : {2048, 4096, 8192, 16384}) bench.gemv(operation, side, side);
        bench.gemv(operation, 768, 50304), bench.gemv(operation, 50304, 768);
    }
    return bench.finish();
}
