"""Split minibatch steps into tasks, and allocate the memory and threads that run them."""

import math
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
from scipy import sparse

from separatrix._core.types import Array, Floats, Ints
from separatrix._models.neural.layers import ACTIVATIONS, Network, parameter_count
from separatrix._models.neural.losses import LOSSES
from separatrix._models.neural.objective import Objective
from separatrix._models.neural.solvers.curves import Curves
from separatrix._models.neural.solvers.steps import Buffers, Data, StepPlan, take_steps
from separatrix._numerics.masked_product import MAX_DENSITY
from separatrix._numerics.pointers import gemm_address
from separatrix._numerics.updates import UpdateRule
from separatrix._runtime.adaptive_threads import AdaptiveThreads
from separatrix._runtime.atomics import YIELD_ADDRESS, new_counters
from separatrix._runtime.memory import require_memory

# BLAS repacks the weights for each shard, which is not worth it for fewer rows than this.
_SHARD_ROWS = 64
# A block's gradient, weights and moments fit in a core's own cache.
_BLOCK_ELEMENTS = 2**15
# Work is counted in weights × rows. A step with less than this runs on one thread.
_MIN_PARALLEL_WORK = 2**21
# About a tenth of a second, after which Python looks at Ctrl-C and the clock.
_WORK_PER_CALL = 2**30


@dataclass(frozen=True)
class Regularisers:
    input_dropout: float = 0.0
    dropout: float = 0.0
    max_norm: float = math.inf


@dataclass(frozen=True)
class StepSettings:
    batch: int
    rule: UpdateRule
    regularisers: Regularisers


class Minibatches:
    """Takes steps that change the network's θ, the moments and any `average` of θ, in place."""

    def __init__(
        self,
        objective: Objective,
        network: Network,
        moments: Floats,
        settings: StepSettings,
        seed: int,
        average: Floats | None = None,
    ) -> None:
        batch, rule, regularisers = settings.batch, settings.rule, settings.regularisers
        widths, dtype = network.widths, network.theta.dtype
        work = len(network.theta) * batch
        shared = work >= _MIN_PARALLEL_WORK
        shards = 2 ** int(math.log2(max(batch / _SHARD_ROWS, 2 if shared and batch > 1 else 1)))
        sizes = [batch * (width + 1) for width in widths]
        if sparse.issparse(objective.X):
            sizes[0] = 0
        require_memory(3 * sum(sizes), f"A batch of {batch} rows", "Lower batch_size.")
        offsets = [0, *accumulate(sizes)]
        skips = _skips_zeros(objective, network, regularisers)
        layers = [
            (w, offsets[i], parameter_count(widths[: i + 1]), skips[min(i, 1)])
            for i, w in enumerate(widths)
        ]
        blocks = _blocks(widths)
        plan = StepPlan(
            layers=np.array(layers, np.int64),
            blocks=np.array(blocks, np.int64),
            batch=batch,
            shards=shards,
            activation=list(ACTIVATIONS).index(network.activation),
            loss=LOSSES.index(objective.targets.loss),
            is_multiclass=objective.targets.is_multiclass,
            input_dropout=regularisers.input_dropout,
            dropout=regularisers.dropout,
            max_norm=regularisers.max_norm,
            l2=objective.penalty * batch,
            seed=seed,
            gemm=gemm_address(dtype.itemsize),
            yield_address=YIELD_ADDRESS,
        )
        values, derivatives, deltas = np.zeros((3, offsets[-1]), dtype)
        average = np.empty(0, dtype) if average is None else average
        buffers, curves = Buffers(values, derivatives, deltas, average), _curves(network)
        self._fixed = (_data(objective, dtype), plan, rule, buffers, curves, network.theta, moments)
        threads = min(objective.threads, max(shards, len(blocks))) if shared else 1
        largest = max(height * widths[i + 1] for i, _, height in blocks)
        largest = max(largest, len(network.embedding_weights))
        self._scratch = [np.empty(largest, dtype) for _ in range(threads)]
        self._threads = AdaptiveThreads(threads)
        self._batch = batch
        self.averaged = 0  # the steps that the average holds
        # The constants stand for the fixed costs of each row and of each update.
        cost = (len(network.theta) + 64 * sum(widths[1:])) * (batch + 16)
        self.rows_per_call = batch * max(_WORK_PER_CALL // cost, 1)

    def run(self, order: Ints, rate: float, steps_before: int) -> Floats:
        """Step through these rows, and return their weighted losses."""
        losses = np.empty(len(order))
        shared = (*self._fixed, order, losses, rate, steps_before, self.averaged, new_counters())
        self.averaged += math.ceil(len(order) / self._batch)
        self._threads.join(lambda thread: take_steps(*shared, self._scratch[thread]))
        return losses


def _skips_zeros(objective: Objective, network: Network, rates: Regularisers) -> tuple[bool, bool]:
    """Tell whether enough inputs are zero for a product to skip them, and enough hidden units."""
    X, inputs = objective.X, 1.0
    if network.embedding is None and not sparse.issparse(X):
        inputs = np.count_nonzero(sample := X[:: 1 + len(X) // 64]) / sample.size
    hidden = 0.5 if network.activation == "relu" else 1.0
    densities = inputs * (1 - rates.input_dropout), hidden * (1 - rates.dropout)
    return densities[0] < MAX_DENSITY, densities[1] < MAX_DENSITY


def _blocks(widths: tuple[int, ...]) -> list[tuple[int, int, int]]:
    """Split each layer's weights by rows. Large blocks come first, so that threads end together."""
    blocks = []
    for i, (inputs, outputs) in enumerate(pairwise(widths)):
        rows = inputs + 1
        parts = math.ceil(rows / max(_BLOCK_ELEMENTS // outputs, _SHARD_ROWS))
        height = 8 * math.ceil(rows / parts / 8)  # BLAS is slower on odd edges.
        blocks += [(i, top, min(height, rows - top)) for top in range(0, rows, height)]
    return sorted(blocks, key=lambda block: -block[2] * widths[block[0] + 1])


def _curves(network: Network) -> Curves:
    embedding, dtype = network.embedding, network.theta.dtype
    if embedding is None:
        indices, numbers = np.empty(0, np.uint32), np.empty(0, dtype)
        return Curves(0, indices, indices, numbers, numbers, numbers, numbers)
    return Curves(
        len(embedding.bins),
        embedding.columns.astype(np.uint32),
        embedding.starts.astype(np.uint32),
        embedding.gains.astype(dtype),
        embedding.centres.astype(dtype),
        *embedding.tables(network.embedding_weights),
    )


def _data(objective: Objective, dtype: Any) -> Data:
    X = objective.X
    values, columns, starts = (X.data, X.indices, X.indptr) if sparse.issparse(X) else (X, (), ())
    return Data(
        _vector(values, dtype),
        _vector(columns, np.int32),
        _vector(starts, np.int64),
        _vector(objective.targets.values, dtype),
        _vector(objective.weights, np.float64),
    )


def _vector(array: Any, dtype: Any) -> Array:
    """Return a read-only vector, so that one compiled version serves writable input too."""
    vector = np.require(array, dtype, ["C", "A", "E"]).reshape(-1).view()
    vector.flags.writeable = False
    return vector
