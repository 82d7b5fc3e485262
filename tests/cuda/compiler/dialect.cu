// Spellings that nvcc accepts and Clang alone does not.
#include "expect.h"

// nvcc expands no macro in a pragma, but Clang and NVRTC do.
#ifdef __WARPLINE__
#define FACTOR 2
#define UNROLL FACTOR
#else
constexpr int UNROLL = 2;
#endif

template <class T>
__global__ void sized_dynamic_memory() {
    extern __shared__ T sized[32];
    extern __shared__ char bytes[];
    assert((void*)sized == (void*)bytes && sizeof sized == 32 * sizeof(T));
#pragma unroll UNROLL
    for (int i = 0; i < opaque(32); i++) sized[i] = i;
    assert(bytes[3 * sizeof(T)] == 3);
}

#pragma clang diagnostic ignored "-Wsometimes-uninitialized"
__global__ void shuffle_of_an_unset_variable() {
    __shared__ int tickets;
    tickets = 0;
    __syncwarp();
    int ticket;
    if (threadIdx.x == 0) ticket = atomicAdd(&tickets, 1);
    assert(__shfl_sync(~0u, ticket, 0) == 0);
    __syncwarp();
    assert(tickets == 1);
}

struct Counter {
    int count = 1;
};

__global__ void shared_with_constructor() {
    __shared__ Counter one, several[2];
    auto counter = [](int i) -> Counter& { return i < 2 ? several[i] : one; };
    counter(threadIdx.x).count = threadIdx.x;
    __syncthreads();
    assert(one.count == 2 && several[1].count == 1 && __isShared(&one));
}

// Declarations that disagree about where a function runs.
int twice(int x);
__host__ __device__ int twice(int x) { return 2 * x; }

template <class T>
struct Lane {
    T index;
    __device__ Lane();
    __device__ const T* get() const;
};

template <class T>
Lane<T>::Lane() : index(threadIdx.x) {}

template <class T>
const T* Lane<T>::get() const {
    return &index;
}

// No kernel calls this, so it may call the host.
__host__ __device__ int parse(const char* text) { return atoi(text); }

__constant__ float2 made = make_float2(1, 2);

__global__ void redeclared(int expected);
void redeclared(int expected) { assert(twice(*Lane<int>().get() + made.y) == expected); }

__global__ void percent_signs() {
    unsigned lane, thread;
    asm volatile(".reg .u32 %%scratch;");
    asm volatile("mov.u32 %%scratch, %%tid.x;");
    asm volatile("mov.u32 %0, %laneid; mov.u32 %1, %scratch;" : "=r"(lane), "=r"(thread));
    assert(thread == threadIdx.x && lane == thread % 32);
}

template <class T>
struct Boxed {
    T value;
};
__host__ Boxed(const char*) -> Boxed<const void*>;

#ifdef __CUDA_ARCH__
__device__ int only_for_the_device(char) { return 7; }
#endif
static __device__ int only_for_the_device(void*) { return 1; }

template <class T>
__global__ void declared_for_one_side(T letter) {
    assert(only_for_the_device(letter) + only_for_the_device(nullptr) == 8);
}

int main(int argc, char**) {
#ifdef __WARPLINE__
    assert(argc + INT_MAX < argc);
#endif
    // clang-format off
    sized_dynamic_memory<int> << <1, 1, 128 >> > ();
    // clang-format on
    shuffle_of_an_unset_variable<<<1, 32>>>();
    shared_with_constructor<<<1, 3>>>();
    redeclared<<<1, 1>>>(twice(parse("2")));
    declared_for_one_side<<<1, 1>>>('a');
    static_assert(sizeof Boxed{"a"} == sizeof(void*));
    percent_signs<<<1, 40>>>();
    return finish();
}
