// Products large enough for several tiles, and for each algorithm that cuBLASLt offers. With the argument `every`, it
// goes through all of Warpline's algorithms instead, suitable or not.
#include <cublasLt.h>
#include <cublas_v2.h>

#include "harness.h"

static cublasLtHandle_t handle;
static bool tries_every;
constexpr int algorithms = 80;

// A batch of matrices by columns.
template <class T>
struct Operand {
    int pitch, stride;
    Array<T> values;
    cublasLtMatrixLayout_t layout;

    Operand(cudaDataType type, int rows, int columns, int batch, int alignment, bool is_shared = false)
        : pitch((rows + pick(0, 9) + alignment - 1) / alignment * alignment),
          stride(is_shared ? 0 : pitch * columns),
          values(pitch * columns * batch) {
        long long wide = stride;
        cublasLtMatrixLayoutCreate(&layout, type, rows, columns, pitch);
        cublasLtMatrixLayoutSetAttribute(layout, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, &batch, sizeof batch);
        cublasLtMatrixLayoutSetAttribute(layout, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, &wide, sizeof wide);
    }
    ~Operand() { cublasLtMatrixLayoutDestroy(layout); }

    Number& at(int i, int j, int number) { return values.expected[i + j * pitch + number * stride]; }
};

template <class In, class Out>
void product(const char* name, cudaDataType in, cudaDataType out, std::array<int, 3> size, int trial, double tolerance) {
    auto [m, n, k] = size;
    int batch = pick(0, 3) ? 1 : 2, alignment = pick(0, 3) ? 8 : 1;
    if (pick(0, 3)) m = (m + 7) / 8 * 8;
    cublasOperation_t on_a = cublasOperation_t(pick(0, 1)), on_b = cublasOperation_t(pick(0, 1));
    Operand<In> a(in, on_a ? k : m, on_a ? m : k, batch, alignment, pick(0, 1));
    Operand<In> b(in, on_b ? n : k, on_b ? k : n, batch, alignment, pick(0, 1));
    Operand<Out> c(out, m, n, batch, alignment), d(out, m, n, batch, alignment);
    Array<Out> bias(m);
    cublasLtEpilogue_t epilogues[] = {CUBLASLT_EPILOGUE_DEFAULT, CUBLASLT_EPILOGUE_BIAS, CUBLASLT_EPILOGUE_RELU_BIAS,
                                      CUBLASLT_EPILOGUE_GELU_BIAS};
    int stages = alignment == 8 && in == out ? pick(0, 3) : 0;
    float alpha = pick(0, 1) ? 1 : 0.25, beta = pick(0, 1) ? 0 : -1.5;
    if (trial % 5 < 2) stages = 0, alpha = 1, beta = 0;

    cublasLtMatmulDesc_t description;
    cublasLtMatmulDescCreate(&description, CUBLAS_COMPUTE_32F, CUDA_R_32F);
    auto set = [&](auto attribute, auto value) {
        cublasLtMatmulDescSetAttribute(description, attribute, &value, sizeof value);
    };
    set(CUBLASLT_MATMUL_DESC_TRANSA, on_a), set(CUBLASLT_MATMUL_DESC_TRANSB, on_b);
    if (stages) set(CUBLASLT_MATMUL_DESC_EPILOGUE, epilogues[stages]), set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, bias.device);

    for (int number = 0; number < batch; number++)
        for (int j = 0; j < n; j++)
            for (int i = 0; i < m; i++) {
                double x = 0;
                for (int l = 0; l < k; l++)
                    x += (on_a ? a.at(l, i, number) : a.at(i, l, number)).real() *
                         (on_b ? b.at(j, l, number) : b.at(l, j, number)).real();
                x = alpha * x + beta * c.at(i, j, number).real() + (stages ? bias[i].real() : 0);
                if (stages == 2) x = std::max(x, 0.0);
                if (stages == 3) x *= (1 + tanh(0.7978845608028654 * (x + 0.044715 * x * x * x))) / 2;
                d.at(i, j, number) = x;
            }

    cublasLtMatmulPreference_t preference;
    cublasLtMatmulPreferenceCreate(&preference);
    cublasLtMatmulHeuristicResult_t results[8];
    int count = 0, status = cublasLtMatmulAlgoGetHeuristic(handle, description, a.layout, b.layout, c.layout, d.layout,
                                                           preference, 8, results, &count);
    cublasLtMatmulAlgo_t& algorithm = results[count ? trial % count : 0].algo;
    if (tries_every) algorithm.data[0] = trial % algorithms;
    if (!status)
        status = cublasLtMatmul(handle, description, &alpha, a.values, a.layout, b.values, b.layout, &beta, c.values,
                                c.layout, d.values, d.layout, &algorithm, nullptr, 0, 0);
    // NVIDIA's GELU is good to four digits.
    if (stages == 3) tolerance = std::max(tolerance, 1e-3);
    double error = d.values.error();
    if (!(error <= tolerance))
        fprintf(stderr, "%d x %d x %d, batch %d, operations %d %d, alignment %d, epilogue %d, beta %g, trial %d\n", m, n, k,
                batch, on_a, on_b, alignment, stages, beta, trial);
    tally.add(name, status, error, tolerance);
    cublasLtMatmulPreferenceDestroy(preference);
    cublasLtMatmulDescDestroy(description);
}

int main(int count, char**) {
    tries_every = count > 1;
    if (cublasLtCreate(&handle)) return 1;
    auto matrices = [] { return std::array{pick(2, 330), pick(2, 300), pick(0, 2) ? pick(1, 200) : pick(500, 700)}; };
    auto vectors = [] { return std::array{pick(1, 600), 1, pick(1, 2000)}; };
    for (int trial = 0; trial < (tries_every ? algorithms : 24); trial++) {
        product<__nv_bfloat16, __nv_bfloat16>("bfloat16", CUDA_R_16BF, CUDA_R_16BF, matrices(), trial, 8e-3);
        product<__half, __half>("halves", CUDA_R_16F, CUDA_R_16F, matrices(), trial, 1e-3);
        if (trial >= 24) continue;
        product<__half, float>("halves to floats", CUDA_R_16F, CUDA_R_32F, matrices(), trial, 1e-6);
        product<float, float>("floats", CUDA_R_32F, CUDA_R_32F, matrices(), trial, 1e-6);
        product<float, float>("vectors of floats", CUDA_R_32F, CUDA_R_32F, vectors(), 0, 1e-6);
        product<__half, __half>("vectors of halves", CUDA_R_16F, CUDA_R_16F, vectors(), 0, 1e-3);
    }
    tally.print();
}
