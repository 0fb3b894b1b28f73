"""Computing a batch's gradients on several cores, with a result that does not depend on how many.

Torch splits each sum among its threads, so their number changes the rounding, and training
magnifies that. Here the batch is split instead, always into the same parts. A part runs on one
thread, and the parts meet only to add up their sums, in order.
"""

import re
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from copy import deepcopy
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.overrides import TorchFunctionMode

Total = Callable[[Tensor], Tensor]
"""Gives a part the sum over all the parts."""

_RANDOM = re.compile("dropout|rand|bernoulli|normal|uniform|rrelu|multinomial|attention")


@contextmanager
def single_threads(count: int) -> Iterator[ThreadPoolExecutor]:
    """A pool of threads. In the block torch uses only the thread that calls it, this one too."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    # Torch tells OpenMP its number of threads when a thread first asks for it, and not before.
    pool = ThreadPoolExecutor(count, initializer=torch.get_num_threads)
    try:
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(before)


def can_split(net: nn.Module, loss: Callable[[nn.Module], Tensor]) -> bool:
    """Not if it is compiled or cannot be copied, nor if its backward pass runs layers again."""
    calls: list[None] = []
    try:
        copy = deepcopy(net).train()
        value = loss(copy)
        for layer in copy.modules():
            layer.register_forward_pre_hook(lambda *_: calls.append(None))
    except (RuntimeError, TypeError):
        return False
    value.backward()
    return not calls


class Team:
    """A copy of the network for each part of a batch. All share the weights of `net`."""

    def __init__(
        self, net: nn.Module, parts: int, pool: ThreadPoolExecutor, cores: threading.Semaphore
    ) -> None:
        """`pool` has a thread for each part, and `cores` limits how many compute at once."""
        self.nets = [net]
        for _ in range(parts - 1):
            shared = {id(p): nn.Parameter(p.data, p.requires_grad) for p in net.parameters()}
            self.nets.append(deepcopy(net, shared))
        self._cores, self._pool = cores, pool
        self._terms: list[Any] = [None] * parts
        self._meeting = threading.Barrier(parts, self._add)
        self._random = threading.Lock()

    def close(self) -> None:
        self._meeting.abort()

    def backward(
        self, loss: Callable[[int, nn.Module, Total], Tensor], seed: Sequence[int]
    ) -> None:
        """Set the gradients of `net` from the sum of the parts' losses."""

        def work(part: int) -> None:
            net, rng = self.nets[part], np.random.default_rng([*seed, part])
            net.zero_grad()
            mode = _AsOneBatch(
                lambda term: self._total(part, term), len(self.nets), rng, self._random
            )
            try:
                with self._cores:
                    with mode if len(self.nets) > 1 else nullcontext():
                        value = loss(part, net, mode.total)
                    value.backward()
            except BaseException:
                self._meeting.abort()
                raise

        if len(self.nets) == 1:
            torch.manual_seed(np.random.default_rng(seed).integers(2**63))
            work(0)
            return
        tasks = [self._pool.submit(work, part) for part in range(len(self.nets))]
        for error in [task.exception() for task in tasks]:
            if error and not isinstance(error, threading.BrokenBarrierError):
                raise error
        for own, *copies in zip(*(net.parameters() for net in self.nets), strict=True):
            for gradient in (copy.grad for copy in copies if copy.grad is not None):
                own.grad = gradient if own.grad is None else own.grad.add_(gradient)

    def _total(self, part: int, term: Tensor) -> Tensor:
        if len(self.nets) == 1:
            return term
        self._terms[part] = term
        self._cores.release()
        try:
            self._meeting.wait()
        finally:
            self._cores.acquire()
        return self._sum

    def _add(self) -> None:
        self._sum = torch.stack(self._terms).sum(0)


class _AsOneBatch(TorchFunctionMode):
    """Gives batch norm the whole batch's statistics, and each part random numbers of its own."""

    def __init__(
        self, total: Total, parts: int, rng: np.random.Generator, random: threading.Lock
    ) -> None:
        self.total, self.parts, self.rng, self.random = total, parts, rng, random

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if func is functional.batch_norm and kwargs["training"]:
            return self._batch_norm(*args, **kwargs)
        if func is functional.prelu and len(args) == 2 and args[1].numel() == 1:
            return _PReLU.apply(*args)
        if _RANDOM.search(getattr(func, "__name__", "")):
            with self.random:  # torch has one generator for all threads
                torch.default_generator.manual_seed(int(self.rng.integers(2**63)))
                return func(*args, **kwargs)
        return func(*args, **kwargs)

    def _batch_norm(
        self, x: Tensor, running_mean: Tensor | None, running_var: Tensor | None, **more: Any
    ) -> Tensor:
        zeros, ones = torch.zeros(x.shape[1]), torch.ones(x.shape[1])
        count = self.parts * x.numel() // x.shape[1]
        with torch.no_grad():
            # Given running statistics in float32, it answers in float32 for a 16-bit input too.
            own = torch.batch_norm_update_stats(x, zeros, ones, 0)
            mean, variance = (statistic.double() for statistic in own)
            mean, square = self.total(torch.stack([mean, variance + mean**2])) / self.parts
            mean, variance = mean.float(), (square - mean**2).clamp_(min=0).float()
            if running_mean is not None and running_var is not None:
                running_mean.lerp_(mean, more["momentum"])
                running_var.lerp_(variance * (count / (count - 1)), more["momentum"])
        weight = ones if more["weight"] is None else more["weight"]
        bias = zeros if more["bias"] is None else more["bias"]
        return _Normalise.apply(x, weight, bias, mean, variance, more["eps"], count, self.total)


class _Normalise(torch.autograd.Function):
    """Batch norm of a part, by the `mean` and `variance` of the batch's `count` values."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor, *rest: Any) -> Tensor:
        mean, variance, ctx.eps, ctx.count, ctx.total = rest
        ctx.save_for_backward(x, weight, mean, variance)
        return functional.batch_norm(x, mean, variance, weight, bias, eps=ctx.eps)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        x, weight, mean, variance = ctx.saved_tensors
        direct, of_weight, of_bias = torch.ops.aten.native_batch_norm_backward(
            gradients[0], x, weight, mean, variance, None, None, False, ctx.eps, [True] * 3
        )
        # x also acts through the statistics, by a term that is linear in the normalised x.
        sums = ctx.total(torch.stack([of_weight, of_bias]))
        slope, level = sums * (weight * (variance + ctx.eps).rsqrt() / ctx.count)
        direct -= functional.batch_norm(x, mean, variance, slope, level, eps=ctx.eps)
        return direct, of_weight, of_bias, *[None] * 5


class _PReLU(torch.autograd.Function):
    """With one slope. Torch's own backward pass is not vectorised."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, slope: Tensor) -> Tensor:
        ctx.save_for_backward(x, slope)
        return functional.leaky_relu(x, float(slope))

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, Tensor]:
        x, slope = ctx.saved_tensors
        gradient = torch.empty_like(x).copy_(gradients[0])  # unlike layouts are as slow
        of_x = torch.ops.aten.leaky_relu_backward(gradient, x, float(slope), False)
        return of_x, x.clamp(max=0).mul_(gradient).sum().to(slope).view_as(slope)
