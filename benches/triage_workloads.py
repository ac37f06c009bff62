"""Run workloads of known kinds on a real GPU under `gate-runner triage`.

    python3 benches/triage_workloads.py GATE_RUNNER OUT STEP...

A step is `NAME`, or `NAME+NAME` for two processes at once, with an optional
`@SECONDS`. Its reports go to OUT/STEP/, and its evidence, with nothing that
names the machine, to OUT/STEP.jsonl.gz. The second process keeps its CUDA
context, so put the pairs last. `cost:NAME:ROUNDS` measures NAME's throughput
with and without triage, in turns. Needs PyTorch and CuPy.
"""

import gzip
import importlib
import json
import multiprocessing
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

torch: Any = importlib.import_module("torch")

Step = Callable[[], object]

WINDOW_S = "3"
WARM_UP_S = 0.5
BATCH_S = 0.02

FMA_LOOP = """
T a = x, b = x + 1, c = x + 2, d = x + 3;
for (int k = 0; k < 2048; k++) { a = a * x + x; b = b * x + x; c = c * x + x; d = d * x + x; }
y = a + b + c + d;
"""


def random(*shape: int, dtype: str = "float32") -> Any:
    return torch.randn(*shape, device="cuda", dtype=getattr(torch, dtype))


def product(size: int, dtype: str, tf32: bool = False) -> Step:
    torch.backends.cuda.matmul.allow_tf32 = tf32
    a, b, out = (random(size, size, dtype=dtype) for _ in range(3))
    return lambda: torch.matmul(a, b, out=out)


def arithmetic(dtype: str) -> Step:
    cupy = importlib.import_module("cupy")
    kernel = cupy.ElementwiseKernel("T x", "T y", FMA_LOOP, "fma_loop")
    x = cupy.full(1 << 22, 0.37, dtype=dtype)
    return lambda: kernel(x)


def on(operation: Callable[[Any], object], *shape: int, dtype: str = "float32") -> Step:
    x = random(*shape, dtype=dtype)
    return lambda: operation(x)


def copy(to_device: bool, pinned: bool, mib: int = 256) -> Step:
    host = torch.ones(mib << 18, pin_memory=pinned)
    device = random(mib << 18)
    to, source = (device, host) if to_device else (host, device)
    return lambda: to.copy_(source, non_blocking=pinned)


def training() -> Step:
    layers = [layer for _ in range(4) for layer in (torch.nn.Linear(64, 64), torch.nn.ReLU())]
    model = torch.nn.Sequential(*layers).cuda()
    optimiser, x = torch.optim.SGD(model.parameters(), lr=1e-3), random(32, 64)

    def step() -> None:
        optimiser.zero_grad()
        model(x).square().mean().backward()
        optimiser.step()

    return step


def sleepy(x: Any) -> None:
    x.add_(1)
    time.sleep(0.004)


def attention(x: Any) -> object:
    return torch.nn.functional.scaled_dot_product_attention(x, x, x)


WORKLOADS: dict[str, Callable[[], Step]] = {
    "idle": lambda: lambda: time.sleep(0.005),
    "holder": lambda: on(lambda _: time.sleep(0.005), 1 << 28),
    "bf16": lambda: product(8192, "bfloat16"),
    "fp16-2048": lambda: product(2048, "float16"),
    "fp16-3000": lambda: product(3000, "float16"),
    "tf32": lambda: product(4096, "float32", tf32=True),
    "fp32": lambda: product(4096, "float32"),
    "fp64-product": lambda: product(4096, "float64"),
    "fp32-fma": lambda: arithmetic("float32"),
    "fp64-fma": lambda: arithmetic("float64"),
    "attention": lambda: on(attention, 8, 16, 4096, 128, dtype="bfloat16"),
    "elementwise": lambda: on(lambda x: x.mul_(-1), 1 << 30),
    "gelu": lambda: on(torch.nn.functional.gelu, 1 << 28, dtype="bfloat16"),
    "reduction": lambda: on(lambda x: x.sum(), 1 << 30),
    "softmax": lambda: on(lambda x: x.softmax(-1), 65536, 4096),
    "gemv": lambda: on(lambda x: x[:1] @ x, 32768, 32768, dtype="bfloat16"),
    "clone": lambda: on(lambda x: x.clone(), 1 << 29),
    "one-block": lambda: on(lambda _: torch.cuda._sleep(2_000_000), 1),
    "h2d": lambda: copy(True, True),
    "h2d-1mib": lambda: copy(True, True, 1),
    "d2h": lambda: copy(False, True),
    "h2d-pageable": lambda: copy(True, False),
    "d2h-pageable": lambda: copy(False, False),
    "tiny": lambda: on(lambda x: x.add_(1), 16),
    "tiny-item": lambda: on(lambda x: x.sum().item(), 1024),
    "training": training,
    "sleepy": lambda: on(sleepy, 1 << 26),
}


class Workload:
    """One of WORKLOADS, warmed up, which waits for the GPU about every BATCH_S."""

    def __init__(self, name: str) -> None:
        self.step = WORKLOADS[name]()
        self.batch = 1
        self.rate_for(0.01)
        self.batch = max(1, round(self.rate_for(WARM_UP_S) * BATCH_S))

    def rate_while(self, going: Callable[[], bool]) -> float:
        began, steps = time.perf_counter(), 0
        while going():
            for _ in range(self.batch):
                self.step()
            if torch.cuda.is_initialized():
                torch.cuda.synchronize()
            steps += self.batch
        return steps / (time.perf_counter() - began)

    def rate_for(self, seconds: float) -> float:
        end = time.perf_counter() + seconds
        return self.rate_while(lambda: time.perf_counter() < end)

    def rate_under(self, command: list[str]) -> float:
        with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as triage:
            return self.rate_while(lambda: triage.poll() is None)


def second_process(line: Connection) -> None:
    """Run each workload that is named until the next message."""
    while name := line.recv():
        workload = Workload(name)
        line.send("running")
        workload.rate_while(lambda: not line.poll())
        line.recv()


def anonymous(evidence: str) -> str:
    evidence = re.sub(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", "00000000-0000-0000-0000-000000000000", evidence)
    evidence = re.sub(r'"serial":"[^"]*"', '"serial":"0000000000000"', evidence)
    evidence = re.sub(r'("kernel":"[\d.]+)[^"]*', r"\1", evidence)
    evidence = re.sub(r'"hosts":\[[^\]]*\]', '"hosts":[]', evidence)
    return re.sub(r'"host":"[^"]*"', '"host":"node"', evidence)


def record(gate: str, out: Path, step: str, line: Connection) -> None:
    names, _, seconds = step.partition("@")
    first, _, second = names.partition("+")
    if second:
        line.send(second)
    workload = Workload(first)
    if second:
        line.recv()
    folder = out / names.replace("+", "_and_")
    workload.rate_under([gate, "triage", "--duration", seconds or WINDOW_S, "--out", str(folder)])
    if second:
        line.send("stop")
    evidence = anonymous((folder / "evidence.jsonl").read_text())
    (out / f"{folder.name}.jsonl.gz").write_bytes(gzip.compress(evidence.encode(), mtime=0))
    gpus = json.loads((folder / "report.json").read_text())["gpus"]
    print(names, *(f"{gpu['class']} ({gpu['confidence']})" for gpu in gpus), flush=True)


def cost(gate: str, name: str, rounds: int) -> None:
    """Each watched window is set against the two beside it, so that drift cancels."""
    workload = Workload(name)
    alone, lost = [workload.rate_for(1)], []
    for _ in range(rounds):
        watched = workload.rate_under([gate, "triage", "--duration", "2"])
        alone.append(workload.rate_for(1))
        lost.append(100 * (1 - watched / statistics.mean(alone[-2:])))
    error = statistics.stdev(lost) / len(lost) ** 0.5
    each = [round(percent, 2) for percent in lost]
    print(f"cost to {name}: {statistics.mean(lost):.2f}% +- {error:.2f} (standard error) of {each}", flush=True)


def main() -> None:
    if len(sys.argv) < 4:
        sys.exit(__doc__)
    gate, out, *steps = sys.argv[1:]
    ours, theirs = multiprocessing.Pipe()
    # Forked before CUDA starts, which does not survive a fork.
    multiprocessing.get_context("fork").Process(target=second_process, args=(theirs,), daemon=True).start()
    for step in steps:
        if step.startswith("cost:"):
            _, name, rounds = step.split(":")
            cost(gate, name, int(rounds))
        else:
            record(gate, Path(out), step, ours)


if __name__ == "__main__":
    main()
