// Seconds for an all-reduce of floats under mpirun: NCCL's, and Open MPI's own over the same UCX.
#include <mpi.h>
#include <nccl.h>

#include <string>

#include "measure.h"

int main() {
    int rank, size;
    MPI_Init(nullptr, nullptr), MPI_Comm_rank(MPI_COMM_WORLD, &rank), MPI_Comm_size(MPI_COMM_WORLD, &size);
    ncclUniqueId id;
    ncclComm_t comm;
    if (rank == 0) REQUIRE(!ncclGetUniqueId(&id));
    MPI_Bcast(&id, sizeof id, MPI_BYTE, 0, MPI_COMM_WORLD);
    REQUIRE(!ncclCommInitRank(&comm, size, id, rank));
    for (int kib : {4, 64, 1024, 16384, 131072}) {
        int count = kib * 256, repeats = std::clamp(65536 / kib, 1, 200);
        float *from = allocate<float>(count), *to = allocate<float>(count);
        for (int i = 0; i < count; i++) from[i] = i % 1000 + rank;
        auto time = [&](auto reduce) {
            std::fill_n(to, count, -1), MPI_Barrier(MPI_COMM_WORLD);
            double taken = seconds([&] {
                for (int i = 0; i < repeats; i++) REQUIRE(!reduce());
            });
            for (int i = 0; i < count; i++) REQUIRE(to[i] == i % 1000 * size + size * (size - 1) / 2);
            return taken / repeats;
        };
        double ours = 1e9, theirs = 1e9;
        for (int round = 0; round < 6; round++) {
            ours = std::min(ours, time([&] { return ncclAllReduce(from, to, count, ncclFloat, ncclSum, comm, 0); }));
            theirs = std::min(theirs,
                              time([&] { return MPI_Allreduce(from, to, count, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD); }));
        }
        std::string name = kib < 1024 ? std::to_string(kib) + " KiB" : std::to_string(kib / 1024) + " MiB";
        if (rank == 0) report(("NCCL " + name).c_str(), ours), report(("MPI " + name).c_str(), theirs);
        cudaFree(from), cudaFree(to);
    }
    ncclCommDestroy(comm), MPI_Finalize();
}
