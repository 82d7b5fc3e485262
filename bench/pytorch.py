"""PyTorch on the CPU device, against PyTorch on the CPU itself. Prints lines of a name and a number."""

import importlib
import resource
import time

torch = importlib.import_module("torch")
TOKENS = 32


def peak() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def first_operation() -> None:
    memory, start = peak(), time.perf_counter()
    assert (torch.ones(4, device="cuda") + 1).tolist() == [2] * 4
    print("seconds", time.perf_counter() - start)
    print("megabytes", peak() - memory)


def generation() -> None:
    transformers, name = importlib.import_module("transformers"), "openai-community/gpt2"
    prompt = transformers.AutoTokenizer.from_pretrained(name)("The speed of light is", return_tensors="pt")
    models = {device: transformers.AutoModelForCausalLM.from_pretrained(name).to(device) for device in ("cpu", "cuda")}
    best, texts = dict.fromkeys(models, float("inf")), {}
    for _ in range(4):
        for device, model in models.items():
            start = time.perf_counter()
            output = model.generate(**prompt.to(device), max_new_tokens=TOKENS, do_sample=False, pad_token_id=0)
            texts[device] = output.tolist()
            best[device] = min(best[device], (time.perf_counter() - start) / TOKENS)
        assert texts["cuda"] == texts["cpu"]
    for device, seconds in best.items():
        print(device, seconds)


if __name__ == "__main__":
    first_operation()
    generation()
