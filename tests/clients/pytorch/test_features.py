"""PyTorch's features on `cuda` give what they give on `cpu`. Run with `warpline run --device cpu -- pytest`."""

import copy

import pytest
import torch
from torch import distributed, nn
from torch.testing import assert_close
from torch.utils.cpp_extension import load_inline


def network():
    torch.manual_seed(0)
    return nn.Sequential(nn.Linear(48, 96), nn.GELU(), nn.LayerNorm(96), nn.Linear(96, 10))


def batch(seed):
    generator = torch.Generator().manual_seed(seed)
    return torch.randn(32, 48, generator=generator), torch.randint(10, (32,), generator=generator)


def gradients(model, inputs, labels):
    device = next(model.parameters()).device
    nn.functional.cross_entropy(model(inputs.to(device)), labels.to(device)).backward()
    return [parameter.grad.cpu() for parameter in model.parameters()]


def test_the_device_has_the_architecture_of_the_ptx():
    properties = torch.cuda.get_device_properties(0)
    assert f"compute_{properties.major}{properties.minor}" in torch.cuda.get_arch_list()
    assert (properties.warp_size, "CPU" in properties.name) == (32, True)


def test_gpt2_generates_the_same_tokens():
    from transformers import AutoModelForCausalLM, AutoTokenizer

    model = AutoModelForCausalLM.from_pretrained("openai-community/gpt2")
    prompt = AutoTokenizer.from_pretrained("openai-community/gpt2")("The speed of light is", return_tensors="pt")
    expected = model.generate(**prompt, max_new_tokens=16, do_sample=False)
    assert_close(model.cuda().generate(**prompt.to("cuda"), max_new_tokens=16, do_sample=False).cpu(), expected)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_autocast(dtype):
    model, (inputs, labels) = network().cuda(), batch(0)
    with torch.autocast("cuda", dtype):
        assert model(inputs.cuda()).dtype == dtype
        found = gradients(model, inputs, labels)
    assert_close(found, gradients(network(), inputs, labels), atol=torch.finfo(dtype).eps, rtol=0.05)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
def test_attention(dtype):
    def attend(device, dtype):
        torch.manual_seed(0)
        inputs = torch.randn(3, 2, 4, 70, 64).to(device, dtype).requires_grad_()
        output = nn.functional.scaled_dot_product_attention(*inputs, is_causal=True)
        output.square().sum().backward()
        return output.float().cpu(), inputs.grad.float().cpu()

    tolerance = max(1e-4, 20 * torch.finfo(dtype).eps)
    assert_close(attend("cuda", dtype), attend("cpu", torch.float32), atol=tolerance, rtol=tolerance)


def test_products_of_eight_bits():
    a, b = torch.randint(-8, 8, (2, 32, 64), dtype=torch.int8, device="cuda")
    expected, two = a.cpu().int() @ b.cpu().int().T, torch.tensor(2.0, device="cuda")
    assert_close(torch._int_mm(a, b.T).cpu(), expected)
    a, b = a.to(torch.float8_e4m3fn), b.to(torch.float8_e4m3fn)
    assert_close(torch._scaled_mm(a, b.T, two, two, out_dtype=torch.float32).cpu(), 4.0 * expected)


@torch.no_grad()
def test_a_graph_replays_on_new_inputs():
    model, inputs, graph = network().cuda(), batch(0)[0].cuda(), torch.cuda.CUDAGraph()
    model(inputs)
    with torch.cuda.graph(graph):
        outputs = model(inputs)
    for seed in 1, 2:
        inputs.copy_(batch(seed)[0])
        graph.replay()
        assert_close(outputs.cpu(), network()(batch(seed)[0]))


EXTENSION = """
#include <ATen/cuda/CUDAContext.h>
#include <c10/cuda/CUDAException.h>

template <class T>
__global__ void cube_kernel(const T* from, T* to, int count) {
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x)
        to[i] = from[i] * from[i] * from[i];
}

int processors() { return at::cuda::getCurrentDeviceProperties()->multiProcessorCount; }

torch::Tensor cube(torch::Tensor from) {
    auto to = torch::empty_like(from);
    AT_DISPATCH_FLOATING_TYPES_AND_HALF(from.scalar_type(), "cube", [&] {
        cube_kernel<<<processors(), 128, 0, at::cuda::getCurrentCUDAStream()>>>(
            from.data_ptr<scalar_t>(), to.data_ptr<scalar_t>(), from.numel());
        C10_CUDA_KERNEL_LAUNCH_CHECK();
    });
    return to;
}
"""


def test_an_inline_extension(tmp_path):
    declarations = "int processors(); torch::Tensor cube(torch::Tensor);"
    module = load_inline(
        "cubes", declarations, EXTENSION, functions=["processors", "cube"], build_directory=str(tmp_path)
    )
    assert module.processors() == torch.cuda.get_device_properties(0).multi_processor_count
    for dtype in torch.float32, torch.float16:
        values = batch(0)[0].to(dtype)
        assert_close(module.cube(values.cuda()).cpu(), values * values * values)


def test_compile():
    from torch._inductor import metrics

    with torch._inductor.config.patch(force_disable_caches=True, compile_threads=1):
        found = gradients(torch.compile(network().cuda(), fullgraph=True), *batch(0))
    assert metrics.generated_kernel_count > 0
    assert_close(found, gradients(network(), *batch(0)))


def train_rank(rank, store):
    distributed.init_process_group("nccl", f"file://{store}", rank=rank, world_size=2)
    reference = network()
    model = nn.parallel.DistributedDataParallel(copy.deepcopy(reference).cuda())
    for step in range(3):
        batches = [batch(2 * step + each) for each in range(2)]
        gradients(model, *batches[rank])
        gradients(reference, *map(torch.cat, zip(*batches)))
        for each in model, reference:
            torch.optim.SGD(each.parameters(), lr=0.1).step()
            each.zero_grad()
    assert_close(list(model.parameters()), list(reference.parameters()), check_device=False)
    distributed.destroy_process_group()


def test_two_processes_train_as_one(tmp_path, monkeypatch):
    for variable in "NCCL_SOCKET_IFNAME", "UCX_NET_DEVICES":
        monkeypatch.setenv(variable, "lo")
    torch.multiprocessing.spawn(train_rank, (tmp_path / "store",), nprocs=2)


def test_a_solver_is_refused_by_name(capfd):
    with pytest.raises(RuntimeError, match="cusolverDnCreate"):
        torch.linalg.cholesky(torch.eye(4, device="cuda"))
    assert "cusolverDnCreate is not supported" in capfd.readouterr().err
