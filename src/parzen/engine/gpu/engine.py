"""Sends queries to the card a chunk at a time, and turns its sums into each operation's result."""

from collections.abc import Callable, Iterator
from functools import partial, wraps
from typing import Any, TypeVar, cast

import numpy as np
import torch
from torch import Tensor

from parzen.engine.arrays import Floats, Indices
from parzen.engine.base import Engine, wanted_in_gradient
from parzen.engine.basis import Basis
from parzen.engine.cpu.near_sums import NearSums
from parzen.engine.gpu import blocks, launch, nearest
from parzen.engine.gpu.launch import upload
from parzen.engine.gpu.resident import Resident, resident
from parzen.engine.gpu.sums import GRADIENT, MOMENTS, SUMS, Task, reduce
from parzen.engine.mixture import Gradient, Mixture, Moments, Neighbours
from parzen.engine.threads import usable_cores
from parzen.errors import InputError

Operation = TypeVar("Operation", bound=Callable[..., Any])


def _is_full_card(error: RuntimeError) -> bool:
    """Only PyTorch's allocator has a type for it. CUDA's `AcceleratorError`, Triton and cuBLAS say so in words."""
    message = str(error)
    return isinstance(error, torch.OutOfMemoryError) or "out of memory" in message or "ALLOC_FAILED" in message


def _within_memory(operation: Operation) -> Operation:
    @wraps(operation)
    def guarded(*arguments: Any) -> Any:
        try:
            return operation(*arguments)
        except RuntimeError as error:
            if not _is_full_card(error):
                raise
        # Outside the handler, since the first error's traceback would keep the card's tensors alive.
        remedy = "Stop other work on the card, fit fewer rows, or use device 'cpu'"
        raise InputError("device 'cuda' ran out of memory", remedy)

    return cast(Operation, guarded)


class GpuEngine(Engine):
    def _summing(self, mixture: Mixture) -> Any:
        """A bounded neighbourhood is a few microseconds' work, and stays on the host."""
        return self if mixture.tiling is None else NearSums(self.dtype, usable_cores(), self.slack)

    @_within_memory
    def _log_sums(self, mixture: Mixture, queries: Floats, leave_out: Indices) -> Floats:
        result = np.full((len(queries), mixture.n_classes), -np.inf)
        task = Task(SUMS, self.dtype)
        for model, part, points, ids in _chunks(mixture, queries, leave_out, task.bytes_per_query):
            log_sums, _ = reduce(model, task, points, ids)
            result[part] = log_sums.T.cpu().numpy()
        return result

    @_within_memory
    def _moments(self, mixture: Mixture, queries: Floats, leave_out: Indices, leading: int) -> Moments:
        height = 1 + leading
        targets = mixture.values.shape[1]
        width = height + targets
        result = Moments(np.full(len(queries), -np.inf), np.zeros((len(queries), height, width)))
        task = Task(MOMENTS, self.dtype, height * width, leading, targets)
        for model, part, points, ids in _chunks(mixture, queries, leave_out, task.bytes_per_query):
            log_sums, means = reduce(model, task, points, ids)
            means = means[0].T.unflatten(1, (height, width))
            upper, values = means.split([height, targets], -1)
            square = upper + upper.triu(1).mT
            values = square[..., :1] * model.middles + values * model.units
            result.log_sums[part] = log_sums[0].cpu().numpy()
            result.means[part] = torch.cat([square, values], -1).cpu().numpy()
        return result

    @_within_memory
    def _gradient(
        self,
        mixture: Mixture,
        queries: Floats,
        leave_out: Indices,
        log_sums: Floats,
        by_class: Floats,
        by_value: Floats,
    ) -> Gradient:
        wanted = wanted_in_gradient(log_sums, by_class, by_value)
        task = Task(GRADIENT, self.dtype, 2 + mixture.n_features, mixture.n_features, by_value.shape[1])
        sums = np.zeros((mixture.n_classes, 1 + mixture.n_features))
        for model, part, points, ids in _chunks(mixture, queries, leave_out, task.bytes_per_query):
            slopes = upload(by_value[part])
            counted = upload(wanted[part]).T
            levels = upload(by_class[part]) + (slopes @ model.middles)[:, None]
            factors = torch.cat([slopes * model.units, levels], 1).T
            sizes = factors.abs().amax(0).clamp(min=1e-300)  # taken out, to stay in float32's range
            own, means = reduce(model, task, points, ids, counted, factors / sizes)

            # `own` exceeds the given sums only by rounding, which far from the data could overflow.
            log_shares = (own - upload(log_sums[part]).T).clamp(max=1)
            shares = log_shares.exp().where(counted, 0)
            chunk_sums = (means[:, 1:] * (shares * sizes)[:, None]).sum(-1)
            sums += chunk_sums.cpu().numpy()

        by_radial, by_square = (-0.5, -1.0) if mixture.kernel == "gaussian" else (-2.0, -2.0)
        return Gradient(
            log_scales=by_square * mixture.sharpness @ sums[:, 1:],
            log_sharpness=by_radial * mixture.sharpness * sums[:, 0],
        )

    @_within_memory
    def _nearest(self, mixture: Mixture, queries: Floats, leave_out: Indices, k: int) -> Neighbours:
        shape = (len(queries), mixture.n_classes, k)
        result = Neighbours(np.full(shape, np.inf), np.full(shape, -1))
        for model, part, points, ids in _chunks(mixture, queries, leave_out, partial(nearest.bytes_per_query, k=k)):
            for labels in nearest.batches(model):
                squared, rows = nearest.search(model, labels, points, ids, k)
                result.squared_distances[part, labels] = squared.cpu().numpy()
                result.rows[part, labels] = rows.cpu().numpy()
        return result

    @_within_memory
    def _kernel_block(self, basis: Basis, queries: Floats) -> np.ndarray:
        block = np.empty((len(queries), basis.n_units), self.dtype)
        for part, points, centres in blocks.chunks(basis, queries, self.dtype):
            block[part] = blocks.kernels(basis, points, centres).cpu().numpy()
        return block

    @_within_memory
    def _unit_sums(self, basis: Basis, queries: Floats, coefficients: Floats) -> Floats:
        sums = np.empty((len(queries), coefficients.shape[1]))
        on_card = upload(coefficients)
        for part, points, centres in blocks.chunks(basis, queries, self.dtype, sums.shape[1]):
            chunk_sums = blocks.kernels(basis, points, centres).double() @ on_card
            sums[part] = chunk_sums.cpu().numpy()
        return sums

    @_within_memory
    def _block_gradient(self, basis: Basis, queries: Floats, factors: np.ndarray) -> Floats:
        gradient = np.zeros(basis.n_features)
        for part, points, centres in blocks.chunks(basis, queries, self.dtype):
            gradient += blocks.gradient(basis, points, centres, upload(factors[part].astype(self.dtype)))
        return gradient


def _chunks(
    mixture: Mixture, queries: Floats, leave_out: Indices, bytes_per_query: Callable[[Resident], int]
) -> Iterator[tuple[Resident, slice, Tensor, Tensor]]:
    if len(mixture.centres):
        model = resident(mixture)
        for part in launch.chunks(len(queries), model.stride, bytes_per_query(model)):
            yield model, part, model.upload_queries(queries[part]), upload(leave_out[part])
