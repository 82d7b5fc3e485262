// The rates of cuBLAS's products and cuFFT's transforms, on the sizes that bench/peers.py gives its peers.
#include <cublas_v2.h>
#include <cufft.h>

#include <cmath>
#include <string>

#include "measure.h"

// As a layer multiplies `n` tokens by its `m` rows of weights, which lie by rows or by columns.
template <class T, class Gemm>
void product(const char* name, Gemm gemm, int m, int n, int k, bool by_rows) {
    cublasHandle_t handle;
    REQUIRE(cublasCreate(&handle) == CUBLAS_STATUS_SUCCESS);
    T *a = allocate<T>(m * k), *b = allocate<T>(k * n), *c = allocate<T>(m * n), one = 1, zero = 0;
    std::generate_n(a, m * k, [] { return rand() % 17 - 8; }),
        std::generate_n(b, k * n, [] { return rand() % 17 - 8; });
    auto on_a = by_rows ? CUBLAS_OP_T : CUBLAS_OP_N;
    report(name, best_seconds(
                     [&] { gemm(handle, on_a, CUBLAS_OP_N, m, n, k, &one, a, by_rows ? k : m, b, k, &zero, c, m); }));
    for (int i = 0; i < m * n; i += 997) {
        T sum = 0;
        for (int l = 0; l < k; l++) sum += a[by_rows ? i % m * k + l : i % m + l * m] * b[l + i / m * k];
        REQUIRE(c[i] == sum);
    }
    cudaFree(a), cudaFree(b), cudaFree(c);
}

// Four million points, as a batch of lines or as one square.
void transform(const char* name, int rank, int n) {
    constexpr int count = 1 << 22;
    int sizes[] = {n, n}, points = rank == 1 ? n : n * n;
    cufftHandle plan;
    REQUIRE(cufftPlanMany(&plan, rank, sizes, nullptr, 1, 0, nullptr, 1, 0, CUFFT_C2C, count / points) ==
            CUFFT_SUCCESS);
    float2 *x = allocate<float2>(count), *y = allocate<float2>(count);
    for (int i = 0; i < count; i++) x[i] = {float(i % points == 1), 0};
    report(name, best_seconds([&] { cufftExecC2C(plan, x, y, CUFFT_FORWARD); }));
    for (int i = 0; i < count / points * points; i += 97) REQUIRE(fabs(y[i].y + sin(2 * M_PI * (i % n) / n)) < 1e-4);
}

int main() {
    product<float>("SGEMM", cublasSgemm, 2048, 2048, 2048, false);
    product<double>("DGEMM", cublasDgemm, 2048, 2048, 2048, false);
    for (int n : {1, 4, 32, 256})
        for (bool by_rows : {false, true}) {
            std::string name = "SGEMM of " + std::to_string(n) + " tokens, by " + (by_rows ? "rows" : "columns");
            product<float>(name.c_str(), cublasSgemm, n > 4 ? 3072 : 50304, n, 768, by_rows);
        }
    transform("FFT of 256", 1, 256), transform("FFT of 1000", 1, 1000), transform("FFT of 4096", 1, 4096);
    transform("FFT of 2048 x 2048", 2, 2048);
}
