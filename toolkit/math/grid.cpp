// The grid's barrier, for compilers such as Numba that call it by name. NVIDIA keeps these in libcudadevrt.a.
// It is the barrier of warpline/groups/barriers.h, so C++ that is linked in may use it too.

namespace {

#define SIZE(name) \
    (__nvvm_read_ptx_sreg_##name##_x() * __nvvm_read_ptx_sreg_##name##_y() * __nvvm_read_ptx_sreg_##name##_z())
#define IS_FIRST(name) \
    !(__nvvm_read_ptx_sreg_##name##_x() | __nvvm_read_ptx_sreg_##name##_y() | __nvvm_read_ptx_sreg_##name##_z())

// The top bit flips when every block has arrived.
void arrive_and_wait(unsigned* barrier) {
    unsigned amount = IS_FIRST(ctaid) ? 0x80000000u - (SIZE(nctaid) - 1) : 1;
    __nvvm_membar_gl();
    unsigned before = __scoped_atomic_fetch_add(barrier, amount, __ATOMIC_RELAXED, __MEMORY_SCOPE_DEVICE);
    while (int(__scoped_atomic_load_n(barrier, __ATOMIC_ACQUIRE, __MEMORY_SCOPE_DEVICE) ^ before) >= 0) {
    }
}

}  // namespace

// The workspace of a cooperative launch, or null in any other.
extern "C" unsigned long long cudaCGGetIntrinsicHandle(unsigned /* scope */) {
    unsigned high, low;
    asm("mov.u32 %0, %%envreg1;" : "=r"(high));
    asm("mov.u32 %0, %%envreg2;" : "=r"(low));
    return 1ull * high << 32 | low;
}

extern "C" int cudaCGSynchronize(unsigned long long handle, unsigned /* flags */) {
    if (!handle) __builtin_trap();
    __nvvm_barrier_sync(0);
    if (IS_FIRST(tid)) arrive_and_wait((unsigned*)handle + 1);
    __nvvm_barrier_sync(0);
    return 0;
}
