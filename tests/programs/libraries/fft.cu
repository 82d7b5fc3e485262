// flags: -std=c++17 -lcufft
// cuFFT on random sizes and layouts. The tolerance is 2e-5 of the largest element in floats, 1e-12 in doubles.
#include <cufftXt.h>

#include "harness.h"

// Transforms a line: by halves while its length is even, and then straight from the definition.
void reference(const Number* x, int step, Number* y, int n, const Number* roots, int root_step) {
    if (n % 2) {
        for (int k = 0; k < n; k++)
            for (int i = 0; i < n; i++) y[k] += x[i * step] * roots[i * k % n * root_step];
        return;
    }
    for (int half : {0, 1}) reference(x + half * step, 2 * step, y + half * n / 2, n / 2, roots, 2 * root_step);
    for (int k = 0; k < n / 2; k++) {
        Number odd = y[k + n / 2] * roots[k * root_step];
        y[k + n / 2] = y[k] - odd, y[k] += odd;
    }
}

// Transforms a dense array along each axis.
std::vector<Number> reference(std::vector<Number> x, const std::vector<int>& sizes, int sign) {
    int step = x.size();
    for (int n : sizes) {
        std::vector<Number> roots;
        step /= n;
        for (int i = 0; i < n; i++) roots.push_back(std::polar(1.0, sign * 2 * M_PI * i / n));
        for (int line = 0; line < int(x.size()) / n; line++) {
            std::vector<Number> y(n);
            Number* start = &x[line / step * step * n + line % step];
            reference(start, step, y.data(), n, roots.data(), 1);
            for (int k = 0; k < n; k++) start[k * step] = y[k];
        }
    }
    return x;
}

struct Layout {
    std::vector<int> sizes;
    int step = 1, distance = 1;

    Layout(std::vector<int> logical, int width, bool is_advanced) : sizes(logical) {
        sizes.back() = width;
        if (is_advanced) step = pick(1, 3);
        for (int& size : sizes) distance *= size += is_advanced ? pick(0, 2) : 0;
        distance *= step;
    }

    // Where the element with this index in a dense array is.
    int place(const std::vector<int>& logical, int index, int number) const {
        int offset = 0;
        for (int axis = sizes.size() - 1, stride = step; axis >= 0; stride *= sizes[axis], index /= logical[axis--])
            offset += index % logical[axis] * stride;
        return number * distance + offset;
    }
};

enum Mode { DENSE, IN_PLACE, ADVANCED, CAPTURED, LENT_WORK };

template <class In, class Out>
void transform(const char* name, cufftType type, std::vector<int> sizes, Mode mode) {
    int batch = pick(1, 3), width = sizes.back(), half = width / 2 + 1, count = 1;
    int sign = !is_complex<In> ? -1 : !is_complex<Out> ? 1 : 2 * pick(0, 1) - 1;
    int real_width = mode == IN_PLACE ? 2 * half : width;
    int in_width = !is_complex<In>   ? real_width
                   : is_complex<Out> ? width
                                     : half,
        out_width = !is_complex<Out> ? real_width
                    : is_complex<In> ? width
                                     : half;
    Layout from(sizes, in_width, mode == ADVANCED), to(sizes, out_width, mode == ADVANCED);
    Array<In> input(batch * from.distance);
    Array<Out> output(batch * to.distance);
    std::vector<int> written;
    for (int size : sizes) count *= size;
    for (int b = 0; b < batch; b++) {
        std::vector<Number> x(count);
        for (Number& element : x) element = is_complex<Out> ? number(any<In>()) : small();
        if (!is_complex<Out>) x = reference(x, sizes, -1);
        std::vector<Number> y = reference(x, sizes, sign);
        for (int i = 0; i < count; i++) {
            if (i % width < in_width) input[from.place(sizes, i, b)] = x[i];
            if (i % width < out_width) written.push_back(to.place(sizes, i, b)), output[written.back()] = y[i];
        }
    }
    input.upload();
    if (mode == IN_PLACE) cudaMemcpy(output, input, output.expected.size() * sizeof(Out), cudaMemcpyDeviceToDevice);

    cufftHandle plan;
    size_t work_size = 0;
    int status = cufftCreate(&plan);
    status |= cufftSetAutoAllocation(plan, mode != LENT_WORK);
    status |= cufftMakePlanMany(plan, sizes.size(), sizes.data(), mode == ADVANCED ? from.sizes.data() : nullptr,
                                from.step, from.distance, mode == ADVANCED ? to.sizes.data() : nullptr, to.step,
                                to.distance, type, batch, &work_size);
    void* work = nullptr;
    if (mode == LENT_WORK) status |= cudaMalloc(&work, work_size + 1), status |= cufftSetWorkArea(plan, work);
    auto run = [&](cudaStream_t stream) {
        return cufftSetStream(plan, stream) |
               cufftXtExec(plan, mode == IN_PLACE ? (void*)output.device : input.device, output.device, sign);
    };
    status |= mode == CAPTURED ? captured(run) : run(0);
    // What lies between the results is unspecified.
    std::vector<Number> found = output.download();
    for (int at : written) found[at] = output[at];
    output.expected = found;
    tally.add(std::string(name) + " in " + std::to_string(sizes.size()) + "D, mode " + std::to_string(mode),
              status | cufftDestroy(plan), output.error(), type > CUFFT_C2R ? 1e-12 : 2e-5);
    cudaFree(work);
}

void (*kinds[])(std::vector<int>, Mode) = {
    [](auto sizes, auto mode) { transform<float2, float2>("C2C", CUFFT_C2C, sizes, mode); },
    [](auto sizes, auto mode) { transform<double2, double2>("Z2Z", CUFFT_Z2Z, sizes, mode); },
    [](auto sizes, auto mode) { transform<float, float2>("R2C", CUFFT_R2C, sizes, mode); },
    [](auto sizes, auto mode) { transform<double, double2>("D2Z", CUFFT_D2Z, sizes, mode); },
    [](auto sizes, auto mode) { transform<float2, float>("C2R", CUFFT_C2R, sizes, mode); },
    [](auto sizes, auto mode) { transform<double2, double>("Z2D", CUFFT_Z2D, sizes, mode); }};

// A transform in place of data that is spread over two devices, or twice over the only one.
void spread(std::vector<int> sizes, int batch) {
    int devices[2] = {}, count = 1;
    for (int size : sizes) count *= size;
    Array<float2> x(count * batch);
    std::vector<float2> host;
    for (Number element : x.expected) host.push_back(narrow<float2>(element));
    for (auto at = x.expected.begin(); at != x.expected.end(); at += count)
        std::copy_n(reference({at, at + count}, sizes, -1).begin(), count, at);

    cufftHandle plan;
    cudaLibXtDesc* data;
    size_t work_sizes[2];
    cudaGetDeviceCount(devices + 1), devices[1]--;
    if (cufftCreate(&plan) || cufftXtSetGPUs(plan, 2, devices) ||
        cufftMakePlanMany(plan, sizes.size(), sizes.data(), nullptr, 1, 0, nullptr, 1, 0, CUFFT_C2C, batch,
                          work_sizes) ||
        cufftXtMalloc(plan, &data, CUFFT_XT_FORMAT_INPLACE))
        return tally.add("spread", 1, 0, 0);
    int status = cufftXtMemcpy(plan, data, host.data(), CUFFT_COPY_HOST_TO_DEVICE);
    status |= cufftXtExecDescriptorC2C(plan, data, data, CUFFT_FORWARD);
    status |= cufftXtMemcpy(plan, host.data(), data, CUFFT_COPY_DEVICE_TO_HOST);
    cudaMemcpy(x, host.data(), host.size() * sizeof(float2), cudaMemcpyHostToDevice);
    // Where the second device's results are in the natural order.
    float2 found[96];
    cudaMemcpy(found, data->descriptor->data[1], sizeof found, cudaMemcpyDefault);
    printf("%d in %zuD: format %d, holding", batch, sizes.size(), data->subFormat);
    for (int i : {0, 1, 40, 95})
        printf(" %td", std::find_if(host.begin(), host.end(), [&](float2 z) { return number(z) == number(found[i]); }) -
                           host.begin());
    printf("\n");
    tally.add("spread", status | cufftXtFree(data) | cufftDestroy(plan), x.error(), 2e-5);
}

int main() {
    int lengths[] = {2, 7, 16, 60, 97, 210, 256, 331, 1000};
    for (int rank = 1; rank <= 3; rank++)
        for (Mode mode : {DENSE, IN_PLACE, ADVANCED, CAPTURED}) {
            auto sizes = [&] {
                std::vector<int> sizes(rank);
                for (int& size : sizes) size = rank == 1 ? lengths[pick(0, 8)] : pick(2, 40 / rank);
                return sizes;
            };
            for (auto each : kinds) each(sizes(), mode);
        }
    // Powers of two have kernels of their own: for lines that fit in a block, for longer ones and for strided ones.
    for (int bits = 1; bits <= 16; bits++)
        for (auto each : kinds) each({1 << bits}, Mode(pick(0, 4)));
    for (std::vector<int> sizes : {std::vector{4, 8}, {128, 32}, {1024, 4}, {8192, 4}, {16, 64, 8}, {32, 3, 16}})
        for (auto each : kinds) each(sizes, Mode(pick(0, 4)));
    tally.print();

    cufftHandle plan;
    Array<float2> x(16);
    int sizes[] = {2, 2, 2, 2};
    TRY(cufftPlan1d(&plan, 0, CUFFT_C2C, 1));
    TRY(cufftPlan1d(&plan, 16, CUFFT_C2C, 0));
    TRY(cufftPlan1d(&plan, 16, cufftType(7), 1));
    TRY(cufftPlan2d(&plan, 4, 0, CUFFT_C2C));
    TRY(cufftPlanMany(&plan, 4, sizes, nullptr, 1, 0, nullptr, 1, 0, CUFFT_C2C, 1));
    TRY(cufftCreate(&plan));
    TRY(cufftExecC2C(plan, x, x, CUFFT_FORWARD));
    TRY(cufftPlan1d(&plan, 16, CUFFT_C2C, 1));
    TRY(cufftDestroy(plan));
    TRY(cufftExecC2C(plan, x, x, CUFFT_FORWARD));
    TRY(cufftDestroy(plan));
    printf("output changed by %g\n", x.error());

    spread({64}, 5), spread({64, 32}, 1), spread({32, 34, 32}, 1);
    tally.print();
}
