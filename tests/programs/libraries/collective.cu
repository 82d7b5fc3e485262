// flags: -std=c++17 -lnccl
// NCCL with one rank, which is all that NVIDIA's allows on one GPU. tests/cuda/collective has several.
#include "collectives.h"

int main() {
    ncclUniqueId id;
    ncclComm_t comm, other, two[2];
    TRY(ncclGetUniqueId(&id));
    TRY(ncclCommInitRank(&comm, 1, id, 0));
    for (int index = 0; index < 50 * KINDS; index++) {
        Case it = Case::random(index, 1, 100000);
        // With one rank, NVIDIA's 2.28 refuses to scale FP8, and can miss the last elements of a long scaled buffer.
        if (it.reduction >= ncclAvg && it.type >= ncclFloat8e4m3) it.reduction = ncclSum;
        if (it.reduction >= ncclAvg) it.count %= 2000;
        tally.add(kinds[it.kind], !passes(it, {comm}), 0, 0);
    }
    tally.print();

    int count = -1, rank = -1, device = -1, twice[] = {0, 0}, missing[] = {99};
    ncclResult_t pending = ncclNumResults;
    ncclCommCount(comm, &count), ncclCommUserRank(comm, &rank), ncclCommCuDevice(comm, &device);
    ncclCommGetAsyncError(comm, &pending);
    printf("rank %d of %d on device %d, error %d\n", rank, count, device, pending);

    Array<float> a(64), b(64);
    TRY(ncclAllReduce(a, b, 64, ncclFloat, ncclSum, nullptr, 0));
    TRY(ncclAllReduce(a, b, 64, ncclNumTypes, ncclSum, comm, 0));
    TRY(ncclAllReduce(a, b, 64, ncclFloat, ncclNumOps, comm, 0));
    TRY(ncclAllReduce(nullptr, nullptr, 0, ncclFloat, ncclSum, comm, 0));
    TRY(ncclReduce(a, b, 64, ncclFloat, ncclSum, 1, comm, 0));
    TRY(ncclReduce(a, b, 0, ncclFloat, ncclSum, -1, comm, 0));
    TRY(ncclReduceScatter(a, b, 64, ncclFloat, ncclRedOp_t(77), comm, 0));
    TRY(ncclBroadcast(a, b, 64, ncclFloat, 1, comm, 0));
    TRY(ncclBcast(a, 64, ncclFloat, 0, comm, 0));
    TRY(ncclAllGather(a, b, 64, ncclNumTypes, comm, 0));
    TRY(ncclGather(a, b, 64, ncclFloat, 2, comm, 0));
    TRY(ncclScatter(a, b, 64, ncclFloat, -1, comm, 0));
    TRY(ncclSend(a, 64, ncclFloat, 1, comm, 0));
    TRY(ncclRecv(b, 64, ncclFloat, -1, comm, 0));
    TRY(ncclGroupEnd());
    TRY(ncclGroupStart());
    TRY(ncclAllGather(a, b, 64, ncclNumTypes, comm, 0));
    TRY(ncclGroupEnd());

    float factor = 2;
    ncclRedOp_t op;
    TRY(ncclRedOpCreatePreMulSum(&op, &factor, ncclFloat, ncclScalarHostImmediate, nullptr));
    TRY(ncclRedOpCreatePreMulSum(&op, &factor, ncclFloat, ncclScalarHostImmediate, comm));
    TRY(ncclAllReduce(a, b, 64, ncclInt, op, comm, 0));
    TRY(ncclRedOpDestroy(op, comm));
    TRY(ncclRedOpDestroy(op, comm));
    TRY(ncclRedOpDestroy(ncclSum, comm));
    TRY(ncclAllReduce(a, b, 64, ncclFloat, op, comm, 0));
    printf("untouched: %d\n", a.error() == 0 && b.error() == 0);

    void *memory = nullptr, *handle = nullptr;
    TRY(ncclMemAlloc(&memory, 1 << 20));
    TRY(ncclCommRegister(comm, memory, 1 << 20, &handle));
    TRY(ncclCommDeregister(comm, handle));
    TRY(ncclMemFree(memory));
    TRY(ncclGetVersion(nullptr));
    TRY(ncclGetUniqueId(nullptr));
    TRY(ncclCommCount(nullptr, &count));
    TRY(ncclCommCount(comm, nullptr));
    TRY(ncclCommGetAsyncError(comm, nullptr));

    ncclConfig_t config = NCCL_CONFIG_INITIALIZER, unset = {}, odd = config, backwards = config;
    unset.size = sizeof unset, odd.blocking = 2, backwards.minCTAs = 8, backwards.maxCTAs = 4;
    TRY(ncclGetUniqueId(&id));
    TRY(ncclCommInitRank(nullptr, 1, id, 0));
    TRY(ncclCommInitRank(&other, 0, id, 0));
    TRY(ncclCommInitRank(&other, 1, id, 1));
    TRY(ncclCommInitRank(&other, 2, id, -1));
    TRY(ncclCommInitRankConfig(&other, 1, id, 0, &unset));
    TRY(ncclCommInitRankConfig(&other, 1, id, 0, &odd));
    TRY(ncclCommInitRankConfig(&other, 1, id, 0, &backwards));
    TRY(ncclCommInitRankScalable(&other, 1, 0, 2, &id, &config));
    TRY(ncclCommInitAll(nullptr, 1, nullptr));
    TRY(ncclCommInitAll(two, -1, nullptr));
    TRY(ncclCommInitAll(two, 1, missing));
    TRY(ncclCommInitAll(two, 2, twice));
    TRY(ncclCommSplit(nullptr, 0, 0, &other, nullptr));
    TRY(ncclCommSplit(comm, 0, 0, nullptr, nullptr));
    TRY(ncclCommSplit(comm, NCCL_SPLIT_NOCOLOR, 0, &other, nullptr));
    printf("without a colour: %d\n", other == nullptr);
    TRY(ncclCommSplit(comm, 3, 7, &other, nullptr));
    printf("split: %d\n", passes(Case::random(ALL_REDUCE, 1, 1000), {other}));
    TRY(ncclCommAbort(other));
    TRY(ncclCommFinalize(nullptr));
    TRY(ncclCommDestroy(nullptr));
    TRY(ncclCommAbort(nullptr));
    TRY(ncclCommFinalize(comm));
    TRY(ncclCommDestroy(comm));
}
