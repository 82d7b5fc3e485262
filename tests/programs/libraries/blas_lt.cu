// flags: -std=c++17 -lcublasLt
// cuBLASLt's products with each epilogue.
#include <cublasLt.h>
#include <cuda_fp8.h>

#include "harness.h"

cublasLtHandle_t h;

double gelu(double x) { return x * (1 + tanh(sqrt(2 / M_PI) * (x + 0.044715 * x * x * x))) / 2; }

template <class In, class Out>
void product(std::string name, cudaDataType in, cudaDataType out, cublasLtEpilogue_t epilogue, double tolerance) {
    int m = 16 * pick(1, 4), n = 16 * pick(1, 4), k = 16 * pick(1, 4), count;
    bool sums_b = epilogue == CUBLASLT_EPILOGUE_BGRADB, is_fp8 = sizeof(In) == 1;
    cublasOperation_t on_a = sums_b ? CUBLAS_OP_N : CUBLAS_OP_T, on_b = sums_b ? CUBLAS_OP_T : CUBLAS_OP_N;
    Array<In> a(m * k), b(k * n);
    Array<Out> c(m * n), d(m * n), bias(std::max(m, n)), auxiliary(m * n);
    Array<float> scale(1);
    Array<char> workspace(1 << 16);
    float alpha = 0.25, beta = epilogue & 64 ? 0 : 0.5;
    for (int j = 0; j < n; j++) {
        auto of_b = [&](int l) { return b[on_b ? j + l * n : l + j * k].real(); };
        if (sums_b) bias[j] = 0;
        for (int l = 0; l < k && sums_b; l++) bias[j] += of_b(l);
        for (int i = 0, at = j * m; i < m; i++, at++) {
            double x = 0, y = auxiliary[at].real();
            for (int l = 0; l < k; l++) x += a[on_a ? l + i * k : i + l * m].real() * of_b(l);
            x = alpha * x * (is_fp8 ? scale[0].real() : 1) + beta * c[at].real() +
                (epilogue & CUBLASLT_EPILOGUE_BIAS ? bias[i].real() : 0);
            if (epilogue == CUBLASLT_EPILOGUE_GELU_AUX_BIAS) auxiliary[at] = x;
            if (epilogue == CUBLASLT_EPILOGUE_DGELU) x *= (gelu(y + 1e-6) - gelu(y - 1e-6)) / 2e-6;
            d[at] = epilogue & CUBLASLT_EPILOGUE_RELU   ? std::max(x, 0.0)
                    : epilogue & CUBLASLT_EPILOGUE_GELU ? gelu(x)
                                                        : x;
        }
    }

    cublasLtMatmulDesc_t operation;
    cublasLtMatrixLayout_t of_a, of_b;
    cublasLtMatrixLayoutOpaque_t of_c;
    cublasLtMatmulPreference_t preference;
    cublasLtMatmulHeuristicResult_t found;
    int status = cublasLtMatmulDescCreate(&operation, CUBLAS_COMPUTE_32F, CUDA_R_32F) |
                 cublasLtMatmulPreferenceCreate(&preference);
    auto set = [&](cublasLtMatmulDescAttributes_t attribute, auto value) {
        status |= cublasLtMatmulDescSetAttribute(operation, attribute, &value, sizeof value);
    };
    set(CUBLASLT_MATMUL_DESC_TRANSA, on_a), set(CUBLASLT_MATMUL_DESC_TRANSB, on_b),
        set(CUBLASLT_MATMUL_DESC_EPILOGUE, epilogue);
    if (sums_b || epilogue & CUBLASLT_EPILOGUE_BIAS) set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, bias.device);
    if (epilogue & 128)
        set(CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_POINTER, auxiliary.device),
            set(CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_LD, int64_t(m));
    if (is_fp8) set(CUBLASLT_MATMUL_DESC_A_SCALE_POINTER, scale.device);
    if (is_fp8) set(CUBLASLT_MATMUL_DESC_A_SCALE_MODE, CUBLASLT_MATMUL_MATRIX_SCALE_SCALAR_32F);
    size_t room = workspace.expected.size();
    status |=
        cublasLtMatmulPreferenceSetAttribute(preference, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, &room, sizeof room);
    status |= cublasLtMatrixLayoutCreate(&of_a, in, on_a ? k : m, on_a ? m : k, on_a ? k : m);
    status |= cublasLtMatrixLayoutCreate(&of_b, in, on_b ? n : k, on_b ? k : n, on_b ? n : k);
    status |= cublasLtMatrixLayoutInit(&of_c, out, m, n, m);
    status |= cublasLtMatmulAlgoGetHeuristic(h, operation, of_a, of_b, &of_c, &of_c, preference, 1, &found, &count);
    if (!status)
        status = cublasLtMatmul(h, operation, &alpha, a.device, of_a, b.device, of_b, &beta, c.device, &of_c, d.device,
                                &of_c, &found.algo, workspace.device, room, 0);
    tally.add(name + " with epilogue " + std::to_string(epilogue), status,
              std::max({d.error(), bias.error(), auxiliary.error()}), tolerance);
    cublasLtMatrixLayoutDestroy(of_a), cublasLtMatrixLayoutDestroy(of_b), cublasLtMatmulDescDestroy(operation),
        cublasLtMatmulPreferenceDestroy(preference);
}

int main() {
    if (cublasLtCreate(&h)) return 1;
    for (auto epilogue :
         {CUBLASLT_EPILOGUE_DEFAULT, CUBLASLT_EPILOGUE_BIAS, CUBLASLT_EPILOGUE_RELU_BIAS, CUBLASLT_EPILOGUE_GELU,
          CUBLASLT_EPILOGUE_GELU_AUX_BIAS, CUBLASLT_EPILOGUE_DGELU, CUBLASLT_EPILOGUE_BGRADB}) {
        product<float, float>("float", CUDA_R_32F, CUDA_R_32F, epilogue, 1e-3);
        product<__nv_bfloat16, __nv_bfloat16>("bfloat16", CUDA_R_16BF, CUDA_R_16BF, epilogue, 1e-2);
    }
    product<__nv_fp8_e4m3, __nv_bfloat16>("FP8", CUDA_R_8F_E4M3, CUDA_R_16BF, CUBLASLT_EPILOGUE_BIAS, 1e-2);
    tally.print();

    cublasLtMatrixLayout_t layout;
    int count = 0;
    size_t size = 0;
    TRY(cublasLtMatrixLayoutCreate(&layout, CUDA_R_32F, 4, 4, 4));
    TRY(cublasLtMatrixLayoutSetAttribute(layout, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, &count, 2));
    TRY(cublasLtMatrixLayoutGetAttribute(layout, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, &count, 4, nullptr));
    TRY(cublasLtMatrixLayoutGetAttribute(layout, CUBLASLT_MATRIX_LAYOUT_LD, nullptr, 0, &size));
    printf("%d matrices, %zu bytes\n", count, size);
    return cublasLtDestroy(h);
}
