// Random NCCL operations on any number of ranks, against plain references. Results must be exact, but for averages
// of floats, which may differ by two units in their type's last place. Every process draws the same cases.
#pragma once
#include <nccl.h>

#include <cstring>
#include <functional>

#include "harness.h"

struct Type {
    const char* name;
    int bytes;
    // Zero for integers.
    double epsilon;
    double least;
    void (*put)(char*, double);
    double (*get)(const char*);
};

template <class T>
Type type(const char* name, double epsilon = 0) {
    auto put = [](char* to, double value) { *reinterpret_cast<T*>(to) = narrow<T>(value); };
    auto get = [](const char* from) { return number(*reinterpret_cast<const T*>(from)).real(); };
    return {name, sizeof(T), epsilon, std::is_unsigned_v<T> ? 0. : -2., put, get};
}

inline const Type types[] = {type<int8_t>("int8"),
                             type<uint8_t>("uint8"),
                             type<int32_t>("int32"),
                             type<uint32_t>("uint32"),
                             type<int64_t>("int64"),
                             type<uint64_t>("uint64"),
                             type<__half>("half", 0x1p-10),
                             type<float>("float", 0x1p-23),
                             type<double>("double", 0x1p-52),
                             type<__nv_bfloat16>("bfloat16", 0x1p-7),
                             type<__nv_fp8_e4m3>("e4m3", 0x1p-3),
                             type<__nv_fp8_e5m2>("e5m2", 0x1p-2)};

enum Kind { ALL_REDUCE, REDUCE, REDUCE_SCATTER, BROADCAST, ALL_GATHER, ALL_TO_ALL, GATHER, SCATTER, SHIFT, KINDS };
inline const char* const kinds[] = {"all-reduce", "reduce", "reduce-scatter", "broadcast",       "all-gather",
                                    "all-to-all", "gather", "scatter",        "send and receive"};
enum { HOST_SCALAR = ncclNumOps, DEVICE_SCALAR, REDUCTIONS };

struct Case {
    Kind kind;
    int type, reduction, size, root, skew;
    size_t count;
    bool is_in_place, is_captured;
    unsigned seed;

    // Inputs repeat with this period, which keeps the references quick.
    static constexpr size_t PERIOD = 1009;

    static Case random(int index, int size, size_t longest) {
        Case it{Kind(index % KINDS), pick(0, ncclNumTypes - 1), pick(0, REDUCTIONS - 1), size, pick(0, size - 1)};
        it.skew = pick(0, 1) * pick(0, 3), it.count = pick(0, pick(0, 2) ? 300 : longest);
        it.is_in_place = pick(0, 1) && it.kind != ALL_TO_ALL && it.kind != SHIFT;
        it.is_captured = !pick(0, 3), it.seed = seeded();
        return it;
    }

    size_t inputs() const {
        return kind == REDUCE_SCATTER || kind == ALL_TO_ALL || kind == SCATTER ? size * count : count;
    }
    size_t outputs() const { return kind == ALL_GATHER || kind == ALL_TO_ALL || kind == GATHER ? size * count : count; }
    bool has_output(int rank) const { return rank == root || (kind != REDUCE && kind != GATHER); }
    static double scalar(int rank) { return 1 + (rank + 1) % 2; }

    double input(int rank, size_t at) const {
        unsigned hash = (seed + rank * PERIOD + at % PERIOD) * 2654435761u;
        return types[type].least + (hash ^ hash >> 15) % int(3 - types[type].least);
    }

    double reduced(size_t at) const {
        auto term = [&](int rank) { return input(rank, at) * (reduction >= HOST_SCALAR ? scalar(rank) : 1); };
        double all = term(0);
        for (int rank = 1; rank < size; rank++) {
            double x = term(rank);
            all = reduction == ncclProd  ? all * x
                  : reduction == ncclMax ? fmax(all, x)
                  : reduction == ncclMin ? fmin(all, x)
                                         : all + x;
        }
        return reduction == ncclAvg ? all / size : all;
    }

    double output(int rank, size_t at) const {
        switch (kind) {
            case ALL_REDUCE:
            case REDUCE:
                return reduced(at);
            case REDUCE_SCATTER:
                return reduced(rank * count + at);
            case BROADCAST:
                return input(root, at);
            case ALL_GATHER:
            case GATHER:
                return input(at / count, at % count);
            case ALL_TO_ALL:
                return input(at / count, rank * count + at % count);
            case SCATTER:
                return input(root, rank * count + at);
            default:
                return input((rank + size - root) % size, at);
        }
    }
};

// One rank's side of a case. Its memory holds the input, the output and the scalar, with margins that must stay zero.
struct Side {
    const Case it;
    ncclComm_t comm;
    int rank, device, status = 0;
    size_t input, output, scalar;
    std::vector<char> before;
    char *memory, *original;
    cudaStream_t stream;
    cudaGraph_t graph = nullptr;
    cudaGraphExec_t executable = nullptr;

    Side(const Case& it, ncclComm_t comm) : it(it), comm(comm) {
        const Type& type = types[it.type];
        ncclCommUserRank(comm, &rank), ncclCommCuDevice(comm, &device), cudaSetDevice(device);
        size_t room = std::max(it.inputs(), it.outputs()) + 16, own = rank * it.count;
        input = 8 + it.skew, output = input + (it.is_in_place ? 0 : room), scalar = 0;
        if (it.is_in_place && it.inputs() > it.outputs()) output += own;
        if (it.is_in_place && it.inputs() < it.outputs()) input += own;
        before.resize((2 * room + 16) * type.bytes);
        for (size_t i = 0; i < it.inputs(); i++) type.put(&before[(input + i) * type.bytes], it.input(rank, i));
        type.put(&before[scalar], it.scalar(rank));
        cudaMalloc(&memory, before.size()), cudaMalloc(&original, before.size());
        cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
        cudaMemcpyAsync(original, before.data(), before.size(), cudaMemcpyHostToDevice, stream);
        cudaStreamSynchronize(stream);
    }

    // The input arrives in stream order.
    void begin() {
        cudaSetDevice(device);
        if (it.is_captured) status |= cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal);
        status |= cudaMemcpyAsync(memory, original, before.size(), cudaMemcpyDeviceToDevice, stream);
    }

    void call() {
        auto type = ncclDataType_t(it.type);
        auto op = ncclRedOp_t(it.reduction);
        char *from = memory + input * types[type].bytes, *to = memory + output * types[type].bytes;
        if (it.reduction == HOST_SCALAR)
            status |= ncclRedOpCreatePreMulSum(&op, &before[scalar], type, ncclScalarHostImmediate, comm);
        if (it.reduction == DEVICE_SCALAR)
            status |= ncclRedOpCreatePreMulSum(&op, memory + scalar, type, ncclScalarDevice, comm);
        size_t n = it.count;
        switch (it.kind) {
            case ALL_REDUCE:
                status |= ncclAllReduce(from, to, n, type, op, comm, stream);
                break;
            case REDUCE:
                status |= ncclReduce(from, to, n, type, op, it.root, comm, stream);
                break;
            case REDUCE_SCATTER:
                status |= ncclReduceScatter(from, to, n, type, op, comm, stream);
                break;
            case BROADCAST:
                status |= ncclBroadcast(from, to, n, type, it.root, comm, stream);
                break;
            case ALL_GATHER:
                status |= ncclAllGather(from, to, n, type, comm, stream);
                break;
            case ALL_TO_ALL:
                status |= ncclAlltoAll(from, to, n, type, comm, stream);
                break;
            case GATHER:
                status |= ncclGather(from, to, n, type, it.root, comm, stream);
                break;
            case SCATTER:
                status |= ncclScatter(from, to, n, type, it.root, comm, stream);
                break;
            default:
                status |= ncclRecv(to, n, type, (rank + it.size - it.root) % it.size, comm, stream);
                status |= ncclSend(from, n, type, (rank + it.root) % it.size, comm, stream);
        }
        if (it.reduction >= HOST_SCALAR) status |= ncclRedOpDestroy(op, comm);
    }

    void end_capture() { cudaSetDevice(device), status |= cudaStreamEndCapture(stream, &graph); }

    void instantiate() {
        cudaSetDevice(device), status |= cudaGraphInstantiate(&executable, graph), status |= cudaGraphDestroy(graph);
    }

    void replay() { cudaSetDevice(device), status |= cudaGraphLaunch(executable, stream); }

    bool is_right() {
        const Type& type = types[it.type];
        std::vector<char> after(before.size());
        cudaSetDevice(device);
        status |= cudaMemcpyAsync(after.data(), memory, after.size(), cudaMemcpyDeviceToHost, stream);
        status |= cudaStreamSynchronize(stream);
        double tolerance = it.kind <= REDUCE_SCATTER && it.reduction == ncclAvg ? 4 * type.epsilon : 0;
        for (size_t i = 0; i < it.outputs() && it.has_output(rank); i++) {
            char *expected = &before[(output + i) * type.bytes], *found = &after[(output + i) * type.bytes];
            if (i % it.count >= it.PERIOD)
                memcpy(expected, expected - it.PERIOD * type.bytes, type.bytes);
            else
                type.put(expected, it.output(rank, i));
            if (memcmp(expected, found, type.bytes) && fabs(type.get(found) - type.get(expected)) <= tolerance)
                memcpy(found, expected, type.bytes);
        }
        return !status && after == before;
    }

    void release() {
        cudaSetDevice(device);
        if (executable) cudaGraphExecDestroy(executable);
        cudaFree(memory), cudaFree(original), cudaStreamDestroy(stream);
    }
};

// Runs a case on this thread's ranks. Threads that share a GPU `pause` for each other, since allocating and freeing
// may wait for the whole device.
inline bool passes(const Case& it, const std::vector<ncclComm_t>& comms, const std::function<void()>& pause = [] {}) {
    std::vector<Side> sides;
    for (ncclComm_t comm : comms) sides.emplace_back(it, comm);
    pause();
    for (Side& side : sides) side.begin();
    bool is_right = !ncclGroupStart();
    for (Side& side : sides) side.call();
    is_right &= !ncclGroupEnd();
    if (it.is_captured) {
        for (Side& side : sides) side.end_capture();
        for (Side& side : sides) side.instantiate();
        pause();
        for (int replays = 0; replays < 2; replays++)
            for (Side& side : sides) side.replay();
    }
    for (Side& side : sides) is_right &= side.is_right();
    pause();
    for (Side& side : sides) side.release();
    if (!is_right)
        fprintf(stderr, "wrong: %s of %zu %s, reduction %d, root %d of %d, in place %d, captured %d, status %d\n",
                kinds[it.kind], it.count, types[it.type].name, it.reduction, it.root, it.size, it.is_in_place,
                it.is_captured, sides[0].status);
    return is_right;
}
