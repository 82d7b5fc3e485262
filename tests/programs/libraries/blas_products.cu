// flags: -std=c++17 -O1 -lcublas
// cuBLAS's products in the shapes that have code of their own, in groups and through cuBLASXt; and modified rotations.
#include <cublasXt.h>

#include "harness.h"

cublasHandle_t h;

// C = alpha A B + beta C, on what is expected of each.
struct Shape {
    int m, n, k;
    cublasOperation_t on_a = cublasOperation_t(pick(0, 1)), on_b = cublasOperation_t(pick(0, 1));
    int padding = 4 * pick(0, 1), lda = (on_a ? k : m) + padding, ldb = (on_b ? n : k) + padding, ldc = m + padding;
    int a_size() const { return lda * (on_a ? m : k); }
    int b_size() const { return ldb * (on_b ? k : n); }
    int c_size() const { return ldc * n; }

    void expect(double alpha, const Number* a, const Number* b, double beta, Number* c) const {
        for (int j = 0; j < n; j++)
            for (int i = 0; i < m; i++) {
                double sum = 0;
                for (int l = 0; l < k; l++)
                    sum += a[on_a ? l + i * lda : i + l * lda].real() * b[on_b ? j + l * ldb : l + j * ldb].real();
                c[i + j * ldc] = alpha * sum + beta * c[i + j * ldc];
            }
    }
};

// Thin both ways, with a few columns, deep, tall, wide, and small in a long batch.
template <class In, class Out, class Scalar = float>
void shapes(std::string name, cudaDataType in, cudaDataType out, cublasComputeType_t compute, double tolerance) {
    int all[][4] = {{203, 1, 77, 1},   {1, 130, 99, 2}, {2101, 2, 19, 1}, {7, 90, 45, 1}, {61, 5, 1100, 1},
                    {197, 13, 530, 1}, {3100, 9, 9, 1}, {10, 790, 11, 1}, {9, 10, 11, 70}};
    for (auto [m, n, k, batch] : all)
        for (int on_a : {0, 1}) {
            // NVIDIA's takes bytes only in whole words, and with A transposed.
            int word = sizeof(In) == 1 ? 4 : 1;
            Shape s{(m + word - 1) / word * word, n, (k + word - 1) / word * word, cublasOperation_t(on_a || word > 1),
                    cublasOperation_t(word == 1 && pick(0, 1))};
            Array<In> a(s.a_size() * batch), b(s.b_size() * batch);
            Array<Out> c(s.c_size() * batch);
            Scalar alpha = word > 1 ? 1 : 2, beta = pick(0, word > 1 ? 1 : 2);
            for (int i = 0; i < batch; i++)
                s.expect(alpha, &a[i * s.a_size()], &b[i * s.b_size()], beta, &c[i * s.c_size()]);
            int status = cublasGemmStridedBatchedEx(h, s.on_a, s.on_b, s.m, s.n, s.k, &alpha, a.device, in, s.lda,
                                                    s.a_size(), b.device, in, s.ldb, s.b_size(), &beta, c.device, out,
                                                    s.ldc, s.c_size(), batch, compute, CUBLAS_GEMM_DEFAULT);
            tally.add(name, status, c.error(), tolerance);
        }
}

void groups() {
    Shape shapes[] = {{5, 7, 3}, {40, 33, 20}, {8, 1, 9}};
    int sizes[] = {2, 1, 3}, m[3], n[3], k[3], lda[3], ldb[3], ldc[3];
    cublasOperation_t on_a[3], on_b[3];
    float alphas[] = {1, 2, -1}, betas[] = {0, 0.5, 1}, **lists;
    Array<float> a(12000), b(12000), c(12000);
    cudaMallocManaged(&lists, 18 * sizeof *lists);
    for (int g = 0, i = 0; g < 3; g++) {
        Shape s = shapes[g];
        m[g] = s.m, n[g] = s.n, k[g] = s.k, lda[g] = s.lda, ldb[g] = s.ldb, ldc[g] = s.ldc, on_a[g] = s.on_a,
        on_b[g] = s.on_b;
        for (int end = i + sizes[g]; i < end; i++) {
            lists[i] = a.device + 2000 * i, lists[6 + i] = b.device + 2000 * i, lists[12 + i] = c.device + 2000 * i;
            s.expect(alphas[g], &a[2000 * i], &b[2000 * i], betas[g], &c[2000 * i]);
        }
    }
    auto grouped = [&](int count) {
        return cublasSgemmGroupedBatched(h, on_a, on_b, m, n, k, alphas, lists, lda, lists + 6, ldb, betas, lists + 12,
                                         ldc, count, sizes);
    };
    TRY(grouped(3));
    TRY(grouped(-1));
    TRY(ldc[2] = 1, grouped(3));
    tally.add("grouped", 0, c.error(), 0);
}

void on_the_host() {
    cublasXtHandle_t xt;
    int device = 0, tile = 0;
    Shape s{70, 50, 30};
    Array<double> a(s.a_size()), b(s.b_size()), c(s.c_size());
    std::vector<double> host;
    for (Number element : c.expected) host.push_back(element.real());
    double alpha = 2, beta = -1;
    auto multiply = [&](int ldc) {
        return cublasXtDgemm(xt, s.on_a, s.on_b, s.m, s.n, s.k, &alpha, a, s.lda, b, s.ldb, &beta, host.data(), ldc);
    };
    TRY(cublasXtCreate(&xt));
    TRY(cublasXtDeviceSelect(xt, 1, &device));
    TRY(cublasXtSetBlockDim(xt, 0));
    TRY(cublasXtGetBlockDim(xt, &tile));
    TRY(multiply(1));
    TRY(multiply(s.ldc));
    TRY(cublasXtDestroy(xt));
    s.expect(alpha, &a[0], &b[0], beta, &c[0]);
    cudaMemcpy(c, host.data(), host.size() * sizeof(double), cudaMemcpyHostToDevice);
    tally.add("Xt, with tiles of " + std::to_string(tile), 0, c.error(), 0);
}

int main() {
    if (cublasCreate(&h)) return 1;
    shapes<float, float>("float", CUDA_R_32F, CUDA_R_32F, CUBLAS_COMPUTE_32F, 0);
    shapes<double, double, double>("double", CUDA_R_64F, CUDA_R_64F, CUBLAS_COMPUTE_64F, 0);
    shapes<__half, __half>("half", CUDA_R_16F, CUDA_R_16F, CUBLAS_COMPUTE_32F, 2e-3);
    shapes<__nv_bfloat16, __nv_bfloat16>("bfloat16", CUDA_R_16BF, CUDA_R_16BF, CUBLAS_COMPUTE_32F, 1e-2);
    shapes<signed char, int, int>("int8", CUDA_R_8I, CUDA_R_32I, CUBLAS_COMPUTE_32I, 0);
    groups(), on_the_host();
    tally.print();

    double cases[][4] = {{2, 3, 5, 1},  {2, 3, 1, 5},      {2, 3, 1, 0},   {-1, 3, 1, 2},
                         {1, -3, 1, 2}, {1e9, 1e-9, 3, 2}, {1e-9, 4, 1, 2}};
    for (auto [d1, d2, x, y] : cases) {
        double rotation[5] = {};
        int status = cublasDrotmg(h, &d1, &d2, &x, &y, rotation);
        printf("rotmg: status %d, %g %g %g, flag %g:", status, d1, d2, x, rotation[0]);
        for (int part = 0; part < 4; part++)
            if (rotation[0] == -1 || rotation[0] == (part % 3 == 0)) printf(" %g", rotation[1 + part]);
        printf("\n");
    }
    return cublasDestroy(h);
}
