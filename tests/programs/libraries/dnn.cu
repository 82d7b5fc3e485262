// flags: -std=c++17 -lcudnn
// cuDNN on random shapes, layouts and types, and on bad arguments. An argument names the one part to run.
#include <cstring>
#include <utility>

#include "dnn/layers.h"
#include "dnn/recurrent.h"
#include "dnn/refusals.h"

int main(int count, char** arguments) {
    if (cudnnCreate(&handle) || cudaMalloc(&workspace, ROOM)) return 1;
#define PART(name) \
    std::pair { #name, &name }
    for (auto [name, part] : {PART(convolutions), PART(layers), PART(graphs), PART(sequences), PART(bad_descriptors),
                              PART(bad_convolutions), PART(bad_layers), PART(not_numbers), PART(bad_graphs)}) {
        if (count > 1 && strcmp(arguments[1], name)) continue;
        seeded.seed(1), part(), tally.print();
    }
    return cudnnDestroy(handle);
}
