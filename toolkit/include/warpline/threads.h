// How threads cooperate: barriers, votes, shuffles and reductions. __syncthreads itself is built into Clang.
#pragma once

#include "../vector_types.h"

static __WARPLINE_PRIMITIVE int __syncthreads_count(int __predicate) { return __nvvm_bar0_popc(__predicate); }
static __WARPLINE_PRIMITIVE int __syncthreads_and(int __predicate) { return __nvvm_bar0_and(__predicate); }
static __WARPLINE_PRIMITIVE int __syncthreads_or(int __predicate) { return __nvvm_bar0_or(__predicate); }
static __WARPLINE_PRIMITIVE void __syncwarp(unsigned __mask = ~0u) { __nvvm_bar_warp_sync(__mask); }
static __WARPLINE_PRIMITIVE void __barrier_sync(unsigned __id) { __nvvm_barrier_sync(__id); }
static __WARPLINE_PRIMITIVE void __barrier_sync_count(unsigned __id, unsigned __count) {
    __nvvm_barrier_sync_cnt(__id, __count);
}

static __WARPLINE_PRIMITIVE void __nanosleep(unsigned __nanoseconds) { __nvvm_nanosleep(__nanoseconds); }
static __WARPLINE_PRIMITIVE __attribute__((noreturn)) void __trap() { __builtin_trap(); }
static __WARPLINE_PRIMITIVE void __brkpt(int = 0) { __builtin_debugtrap(); }
#define __prof_trigger(counter) asm volatile("pmevent %0;" ::"n"(counter))

static __WARPLINE_PRIMITIVE unsigned __activemask() { return __nvvm_activemask(); }
static __WARPLINE_PRIMITIVE int __all_sync(unsigned __mask, int __predicate) {
    return __nvvm_vote_all_sync(__mask, __predicate);
}
static __WARPLINE_PRIMITIVE int __any_sync(unsigned __mask, int __predicate) {
    return __nvvm_vote_any_sync(__mask, __predicate);
}
static __WARPLINE_PRIMITIVE int __uni_sync(unsigned __mask, int __predicate) {
    return __nvvm_vote_uni_sync(__mask, __predicate);
}
static __WARPLINE_PRIMITIVE unsigned __ballot_sync(unsigned __mask, int __predicate) {
    return __nvvm_vote_ballot_sync(__mask, __predicate);
}

// The instruction takes the width as a mask of the lane bits that stay fixed, above the last lane that may be read.
#define __WARPLINE_SHUFFLE(name, mode, Lane, last, T)                                                   \
    static __WARPLINE_PRIMITIVE T name(unsigned __mask, T __value, Lane __lane, int __width = 32) {     \
        int __words[sizeof(T) / 4];                                                                     \
        __builtin_memcpy(__words, &__value, sizeof(T));                                                 \
        for (int& __word : __words)                                                                     \
            __word = __nvvm_shfl_sync_##mode##_i32(__mask, __word, __lane, (32 - __width) << 8 | last); \
        return __builtin_bit_cast(T, __words);                                                          \
    }

#define __WARPLINE_EXCHANGES(T, bits)                                                                               \
    __WARPLINE_SHUFFLE(__shfl_sync, idx, int, 31, T)                                                                \
    __WARPLINE_SHUFFLE(__shfl_up_sync, up, unsigned, 0, T)                                                          \
    __WARPLINE_SHUFFLE(__shfl_down_sync, down, unsigned, 31, T)                                                     \
    __WARPLINE_SHUFFLE(__shfl_xor_sync, bfly, int, 31, T)                                                           \
    static __WARPLINE_PRIMITIVE unsigned __match_any_sync(unsigned __mask, T __value) {                             \
        return __nvvm_match_any_sync_i##bits(__mask, __builtin_bit_cast(__INT##bits##_TYPE__, __value));            \
    }                                                                                                               \
    static __WARPLINE_PRIMITIVE unsigned __match_all_sync(unsigned __mask, T __value, int* __same) {                \
        return __nvvm_match_all_sync_i##bits##p(__mask, __builtin_bit_cast(__INT##bits##_TYPE__, __value), __same); \
    }

__WARPLINE_EXCHANGES(int, 32)
__WARPLINE_EXCHANGES(unsigned, 32)
__WARPLINE_EXCHANGES(float, 32)
__WARPLINE_EXCHANGES(long long, 64)
__WARPLINE_EXCHANGES(unsigned long long, 64)
__WARPLINE_EXCHANGES(double, 64)
#if __SIZEOF_LONG__ == 8
__WARPLINE_EXCHANGES(long, 64)
__WARPLINE_EXCHANGES(unsigned long, 64)
#else
__WARPLINE_EXCHANGES(long, 32)
__WARPLINE_EXCHANGES(unsigned long, 32)
#endif
#undef __WARPLINE_EXCHANGES
#undef __WARPLINE_SHUFFLE

// These need sm_80.
#define __WARPLINE_REDUCE(operation, T, builtin)                                            \
    static __WARPLINE_PRIMITIVE T __reduce_##operation##_sync(unsigned __mask, T __value) { \
        return __nvvm_redux_sync_##builtin(__value, __mask);                                \
    }

__WARPLINE_REDUCE(add, int, add)
__WARPLINE_REDUCE(min, int, min)
__WARPLINE_REDUCE(max, int, max)
__WARPLINE_REDUCE(add, unsigned, add)
__WARPLINE_REDUCE(min, unsigned, umin)
__WARPLINE_REDUCE(max, unsigned, umax)
__WARPLINE_REDUCE(and, unsigned, and)
__WARPLINE_REDUCE(or, unsigned, or)
__WARPLINE_REDUCE(xor, unsigned, xor)
#undef __WARPLINE_REDUCE

// Clusters, and launches that overlap their predecessor, need sm_90.
#define __WARPLINE_CLUSTER_EXTENT(name, reg)                                            \
    static __WARPLINE_PRIMITIVE dim3 name() {                                           \
        return dim3(__nvvm_read_ptx_sreg_##reg##_x(), __nvvm_read_ptx_sreg_##reg##_y(), \
                    __nvvm_read_ptx_sreg_##reg##_z());                                  \
    }

__WARPLINE_CLUSTER_EXTENT(__clusterDim, cluster_nctaid)
__WARPLINE_CLUSTER_EXTENT(__clusterRelativeBlockIdx, cluster_ctaid)
__WARPLINE_CLUSTER_EXTENT(__clusterGridDimInClusters, nclusterid)
__WARPLINE_CLUSTER_EXTENT(__clusterIdx, clusterid)
#undef __WARPLINE_CLUSTER_EXTENT

static __WARPLINE_PRIMITIVE unsigned __clusterDimIsSpecified() { return __nvvm_is_explicit_cluster(); }
static __WARPLINE_PRIMITIVE unsigned __clusterRelativeBlockRank() { return __nvvm_read_ptx_sreg_cluster_ctarank(); }
static __WARPLINE_PRIMITIVE unsigned __clusterSizeInBlocks() { return __nvvm_read_ptx_sreg_cluster_nctarank(); }
static __WARPLINE_PRIMITIVE void __cluster_barrier_arrive() { __nvvm_barrier_cluster_arrive(); }
static __WARPLINE_PRIMITIVE void __cluster_barrier_arrive_relaxed() { __nvvm_barrier_cluster_arrive_relaxed(); }
static __WARPLINE_PRIMITIVE void __cluster_barrier_wait() { __nvvm_barrier_cluster_wait(); }

static __WARPLINE_PRIMITIVE void cudaGridDependencySynchronize() { asm volatile("griddepcontrol.wait;" ::: "memory"); }
static __WARPLINE_PRIMITIVE void cudaTriggerProgrammaticLaunchCompletion() {
    asm volatile("griddepcontrol.launch_dependents;");
}
