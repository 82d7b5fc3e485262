// NCCL with several ranks, against plain references. `ranks MODE` fails if anything is wrong.
#include <fenv.h>
#include <signal.h>
#include <sys/wait.h>

#include <barrier>
#include <thread>

#include "../../programs/libraries/collectives.h"

#define REQUIRE(condition) \
    ((condition) ? (void)0 : (fprintf(stderr, "line %d: not true: %s\n", __LINE__, #condition), exit(1)))

using Comms = std::vector<ncclComm_t>;

std::vector<Case> cases(int size, int count) {
    std::vector<Case> all;
    for (int index = 0; index < count; index++) all.push_back(Case::random(index, size, 60000));
    return all;
}

void exercise(const Comms& comms, int count) {
    int size;
    REQUIRE(!ncclCommCount(comms[0], &size));
    for (const Case& it : cases(size, count)) REQUIRE(passes(it, comms));
}

// Each collective on more than one round's worth.
void exercise_rounds(const Comms& comms, int size) {
    for (Case it : cases(size, KINDS)) {
        it.type = ncclFloat64, it.count = 1100003 / (it.kind == ALL_REDUCE || it.kind == BROADCAST ? 1 : size);
        REQUIRE(passes(it, comms));
    }
}

void use_device(int index) {
    int devices;
    REQUIRE(!cudaGetDeviceCount(&devices) && !cudaSetDevice(index % devices));
}

Comms join(ncclUniqueId id, int first, int count, int size) {
    Comms comms(count);
    ncclGroupStart();
    for (int i = 0; i < count; i++) use_device(i), REQUIRE(!ncclCommInitRank(&comms[i], size, id, first + i));
    REQUIRE(!ncclGroupEnd());
    return comms;
}

ncclUniqueId new_id() {
    ncclUniqueId id;
    REQUIRE(!ncclGetUniqueId(&id));
    return id;
}

void destroy(const Comms& comms) {
    for (ncclComm_t comm : comms) REQUIRE(!ncclCommDestroy(comm));
}

// Splits into the odd and the even ranks, each in reverse.
void split(const Comms& comms, int first, int size) {
    Comms halves(comms.size());
    ncclGroupStart();
    for (int i = 0; i < comms.size(); i++)
        REQUIRE(!ncclCommSplit(comms[i], (first + i) % 2, -(first + i), &halves[i], 0));
    REQUIRE(!ncclGroupEnd());
    for (int colour = 0; colour < 2; colour++) {
        Comms mine;
        for (int i = (first + colour) % 2, rank; i < comms.size(); i += 2) {
            REQUIRE(!ncclCommUserRank(halves[i], &rank) && rank == (size - 1 - first - i) / 2);
            mine.push_back(halves[i]);
        }
        seeded.seed(colour);
        if (!mine.empty()) exercise(mine, KINDS);
    }
    destroy(halves);
}

// Without a wait in between: sums on two streams and in a graph, and small sends that no group pairs with receives.
void keeps_order(ncclComm_t comm, int rank, int size) {
    int *values, next = (rank + 1) % size, previous = (rank + size - 1) % size;
    cudaStream_t streams[3];
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    REQUIRE(!cudaMallocManaged(&values, 3 * sizeof(int)));
    values[0] = 1, values[1] = rank;
    for (cudaStream_t& stream : streams) cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
    auto sum = [&](int on) { REQUIRE(!ncclAllReduce(values, values, 1, ncclInt, ncclSum, comm, streams[on])); };
    cudaStreamBeginCapture(streams[2], cudaStreamCaptureModeThreadLocal), sum(2), sum(2);
    REQUIRE(!cudaStreamEndCapture(streams[2], &graph) && !cudaGraphInstantiate(&executable, graph));
    REQUIRE(!ncclSend(values + 1, 1, ncclInt, next, comm, streams[0]));
    for (int i = 0; i < 3; i++) sum(i % 2), sum(rank % 2), cudaGraphLaunch(executable, streams[2]);
    REQUIRE(!ncclRecv(values + 2, 1, ncclInt, previous, comm, streams[1]) && !cudaStreamSynchronize(streams[1]));
    REQUIRE(values[0] == int(pow(size, 12)) && values[2] == previous);
}

// A small sum may start on the calling thread, which must not show: not in its rounding, nor by passing earlier work.
__global__ void set_late(volatile int* gate, float* value) {
    while (!*gate) {
    }
    *value = 3;
}

void ignores_the_caller(ncclComm_t comm, int rank, int size) {
    float* values;
    int* gate;
    cudaStream_t blocking;
    REQUIRE(!cudaMallocManaged(&values, 2 * sizeof(float)) && !cudaMallocHost(&gate, sizeof(int)));
    for (int mode : {FE_TONEAREST, FE_UPWARD, FE_TONEAREST, FE_UPWARD}) {
        values[0] = rank ? 0x1p-30f : 1, fesetround(mode);
        REQUIRE(!ncclAllReduce(values, values + 1, 1, ncclFloat, ncclSum, comm, 0) && !cudaDeviceSynchronize());
        fesetround(FE_TONEAREST), REQUIRE(values[1] == 1);
    }
    // This stream is empty, but follows the default one.
    *gate = 0, cudaStreamCreate(&blocking), set_late<<<1, 1>>>(gate, values);
    REQUIRE(!ncclAllReduce(values, values + 1, 1, ncclFloat, ncclSum, comm, blocking));
    *(volatile int*)gate = 1;
    REQUIRE(!cudaStreamSynchronize(blocking) && values[1] == 3 * size);
}

// Runs `work` in some child processes, and gives them the id through a pipe. Returns how many failed.
int in_processes(int count, bool is_id_first, const std::function<void(int, ncclUniqueId)>& work) {
    int pipes[2], failed = 0;
    ncclUniqueId id = is_id_first ? new_id() : ncclUniqueId{};
    REQUIRE(!pipe(pipes));
    std::vector<pid_t> children;
    for (int index = 0; index < count; index++) {
        children.push_back(fork());
        if (children.back()) continue;
        if (!is_id_first && index == 0) id = new_id();
        for (int i = 1; !is_id_first && index == 0 && i < count; i++) REQUIRE(write(pipes[1], &id, sizeof id) > 0);
        if (!is_id_first && index != 0) REQUIRE(read(pipes[0], &id, sizeof id) == sizeof id);
        work(index, id), exit(0);
    }
    for (int status; pid_t child : children) {
        waitpid(child, &status, WUNTRACED), failed += status != 0;
        if (WIFSTOPPED(status)) kill(child, SIGKILL);
    }
    return failed;
}

ncclResult_t pending(ncclComm_t comm) {
    ncclResult_t status;
    REQUIRE(!ncclCommGetAsyncError(comm, &status));
    return status;
}

// The last rank gets a signal. The others' stream ends with an error, and they go on without it.
void survives(int signal) {
    auto work = [=](int rank, ncclUniqueId id) {
        ncclComm_t comm = join(id, rank, 1, 3)[0], smaller;
        int dead = 2;
        exercise({comm}, 2);
        if (rank == dead) raise(signal);
        Array<float> values(100000);
        REQUIRE(!ncclAllReduce(values, values, 100000, ncclFloat, ncclSum, comm, 0) && !cudaDeviceSynchronize());
        REQUIRE(pending(comm) == ncclRemoteError);
        REQUIRE(ncclAllReduce(values, values, 1, ncclFloat, ncclSum, comm, 0) == ncclRemoteError);
        REQUIRE(!ncclCommShrink(comm, &dead, 1, &smaller, nullptr, NCCL_SHRINK_ABORT) && !ncclCommAbort(comm));
        exercise({smaller}, KINDS), destroy({smaller});
    };
    REQUIRE(in_processes(3, false, work) == 1);
}

void misuse() {
    Array<float> values(100000);
    cudaStream_t streams[2];
    for (cudaStream_t& stream : streams) cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);

    // An abort frees a stream whose peer never calls, and then the peer's.
    Comms comms = join(new_id(), 0, 2, 2);
    REQUIRE(!ncclRecv(values, 100000, ncclFloat, 1, comms[0], streams[0]));
    REQUIRE(cudaStreamQuery(streams[0]) == cudaErrorNotReady);
    REQUIRE(!ncclCommAbort(comms[0]) && !cudaStreamSynchronize(streams[0]));
    REQUIRE(ncclCommAbort(comms[0]) == ncclInvalidArgument);
    REQUIRE(!ncclRecv(values, 100000, ncclFloat, 0, comms[1], streams[1]) && !cudaStreamSynchronize(streams[1]));
    REQUIRE(pending(comms[1]) == ncclRemoteError && !ncclCommDestroy(comms[1]));

    comms = join(new_id(), 0, 2, 2);
    REQUIRE(ncclSend(values, 1, ncclFloat, 0, comms[0], 0) == ncclInvalidUsage);
    REQUIRE(!ncclSend(values, 50000, ncclFloat, 1, comms[0], streams[0]));
    REQUIRE(!ncclRecv(values, 10, ncclFloat, 0, comms[1], streams[1]) && values.error() == 0);
    REQUIRE(pending(comms[1]) == ncclInvalidUsage);
    destroy(comms);

    ncclUniqueId id = new_id();
    ncclGroupStart();
    for (ncclComm_t& comm : comms) ncclCommInitRank(&comm, 2, id, 1);
    REQUIRE(ncclGroupEnd() == ncclInvalidUsage);
    REQUIRE(ncclCommInitRank(&comms[0], 2, id, 0) == ncclInvalidUsage);
    REQUIRE(ncclCommInitRank(&comms[0], 2, {}, 0) == ncclInvalidArgument);

    ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
    config.blocking = 0;
    REQUIRE(ncclCommInitRankConfig(&comms[0], 2, new_id(), 0, &config) == ncclInProgress);
    REQUIRE(pending(comms[0]) == ncclInProgress && !ncclCommAbort(comms[0]));
    setenv("WARPLINE_NCCL_TIMEOUT", "1", 1);
    REQUIRE(ncclCommInitRank(&comms[0], 2, new_id(), 0) == ncclRemoteError);
    unsetenv("WARPLINE_NCCL_TIMEOUT");

    // A bad buffer is a kernel's fault, though UCX has been loaded.
    comms = join(new_id(), 0, 2, 2);
    ncclSend(reinterpret_cast<float*>(256), 1, ncclFloat, 1, comms[0], 0);
    REQUIRE(cudaDeviceSynchronize() == cudaErrorIllegalAddress);
}

int main(int, char** arguments) {
    std::string mode = arguments[1];
    if (mode == "devices") {
        Comms comms(4);
        REQUIRE(!ncclCommInitAll(comms.data(), 4, nullptr));
        exercise(comms, 15 * KINDS), exercise_rounds(comms, 4), split(comms, 0, 4), destroy(comms);
    } else if (mode == "group") {
        Comms comms = join(new_id(), 0, 2, 2);
        exercise(comms, 4 * KINDS), destroy(comms);
    } else if (mode == "threads") {
        auto [id, all] = std::pair(new_id(), cases(3, 6 * KINDS));
        std::barrier together(3);
        auto work = [&](int rank) {
            ncclComm_t comm;
            use_device(rank), REQUIRE(!ncclCommInitRank(&comm, 3, id, rank));
            for (const Case& it : all) REQUIRE(passes(it, {comm}, [&] { together.arrive_and_wait(); }));
            keeps_order(comm, rank, 3), destroy({comm});
        };
        std::jthread threads[] = {std::jthread(work, 0), std::jthread(work, 1), std::jthread(work, 2)};
    } else if (mode == "processes") {
        REQUIRE(!in_processes(4, false, [](int rank, ncclUniqueId id) {
            Comms comms = join(id, rank, 1, 4);
            exercise(comms, 6 * KINDS), exercise_rounds(comms, 4), keeps_order(comms[0], rank, 4);
            ignores_the_caller(comms[0], rank, 4), split(comms, rank, 4), destroy(comms);
        }));
    } else if (mode == "mixed") {
        // The id is made before the forks, and the ranks exit without destroying their communicators.
        REQUIRE(!in_processes(2, true, [](int index, ncclUniqueId id) {
            Comms comms = join(id, 2 * index, 2, 4);
            split(comms, 2 * index, 4), exercise(comms, 4 * KINDS);
        }));
    } else if (mode == "killed" || mode == "frozen") {
        survives(mode == "killed" ? SIGKILL : SIGSTOP);
    } else {
        REQUIRE(mode == "misuse"), misuse();
    }
}
