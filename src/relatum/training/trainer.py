"""The weights, the optimiser and the order of the batches: all that a step changes and a checkpoint holds."""

import math
from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor

from relatum.errors import DivergedError
from relatum.graph.graph import Graph
from relatum.models.base import ScoringModel
from relatum.models.embedding import Embedding
from relatum.models.known import Known
from relatum.models.vocabulary import trained_sizes
from relatum.settings import Settings
from relatum.training.objective import Objective
from relatum.training.optimizers import Optimizer
from relatum.training.progress import Record
from relatum.training.step import RUN, step_for

RECENCY = 6
"""In the average of the weights, the first x of a run has the share x to this power: the last tenth has about half."""

SAMPLES = 64
"""The average takes at least this many samples each time that the run doubles in length."""

REVISE_EVERY = 100
"""Steps between the calls of a model's `revise`."""

EXPLOSION, LARGEST = 1e3, 1e6
"""A run has diverged when its loss is that many times its first, or when a weight is that large."""


class Trainer:
    """Takes one step at a time. `result` is the module to evaluate and to keep."""

    def __init__(self, kind: type[ScoringModel], graph: Graph, settings: Settings, device: torch.device) -> None:
        self.settings, self.device, self.chosen = settings, device, settings.given()
        self.known = Known(graph, trained_sizes(graph), bool(settings.reciprocal))
        self.embedding = Embedding.build(kind, settings, self.known).to(device)
        self.result = self.embedding
        if settings.average:  # Built anew, since a copy's closures would go on reading the original.
            with torch.random.fork_rng([]):
                self.result = Embedding.build(kind, settings, self.known, blank=True).to(device)
            self._blend(1)
        self.objective = Objective(self.embedding, graph.parts["train"], settings, device)
        self.optimizer = Optimizer(self.chosen["optimizer"], self.embedding, self.embedding.rate_shares())
        self.batch_size = min(self.chosen["batch_size"], len(self.objective))
        self.step = step_for(self.objective, self.optimizer, self.batch_size)
        self.record = Record(batches=math.ceil(len(self.objective) / self.batch_size))
        # A sample reads the whole table, so the larger that is, the more steps must share the cost.
        self._least_gap = _power_of_two(max(4, self.embedding.sizes.entities // (4 * self.batch_size)))
        self._order: tuple[int, Tensor] | None = None
        self._unread = 0

    def advance(self) -> None:
        """Learn from the next batch. Nothing is read back from the device."""
        record = self.record
        epoch, batch = divmod(record.step, record.batches)
        if self._order is None or self._order[0] != epoch:
            self._order = epoch, self._shuffled(epoch).to(self.device)
        if record.step and record.step % REVISE_EVERY == 0:
            self._revise(record.step // REVISE_EVERY)
        if not self.embedding.training:
            self.embedding.train()
        record.step += 1
        self._unread += 1
        self.optimizer.set_rate(self.chosen["lr"] * self.chosen["lr_decay"] ** epoch, record.step)
        self.step(self._order[1][batch * self.batch_size : (batch + 1) * self.batch_size])
        gap = max(self._least_gap, _power_of_two(record.step // SAMPLES))
        if record.step % gap == 0:
            self._blend(1 - (1 - gap / record.step) ** RECENCY)

    def _shuffled(self, epoch: int) -> Tensor:
        """The order of the examples in an epoch."""
        random = np.random.default_rng([self.chosen["seed"], epoch])
        order = random.permutation(len(self.objective))
        if self.embedding.is_grouped:
            slots = self.objective.queries.slots(self.embedding.sizes.relations).numpy(force=True)
            runs = random.permutation(math.ceil(len(order) / RUN))
            places = (runs[:, None] * RUN + np.arange(RUN)).ravel()
            order = order[slots[order].argsort(kind="stable")][places[places < len(order)]]
        return torch.from_numpy(order)

    @torch.no_grad()
    def _revise(self, number: int) -> None:
        model = self.embedding.model
        if model.overrides("revise"):
            self.settle()
            if model.revise(number, self.known, *self.embedding.encoder()):
                self._blend(1)

    def _blend(self, share: float) -> None:
        if not self.settings.average:
            return
        for mean, now in zip(self.result.state_dict().values(), self.embedding.state_dict().values(), strict=True):
            mean.lerp_(now, share) if share < 1 and mean.is_floating_point() else mean.copy_(now)

    def read_loss(self) -> None:
        """Record the mean loss since the last reading, and stop if it has run away."""
        if not self._unread:
            return
        record, loss = self.record, self.step.loss.item() / self._unread
        self.step.loss.zero_()
        self._unread = 0
        record.first_loss = loss if record.first_loss is None else record.first_loss
        if not abs(loss) <= EXPLOSION * max(record.first_loss, self.objective.largest_weight) < math.inf:
            raise self._diverged(f"its loss reached {loss:.3g}")
        record.loss = loss

    def settle(self) -> None:
        """Make `result` ready to be evaluated or saved, or stop if the weights are not fit for that."""
        self.read_loss()
        self.result.encoder.train()  # Drops the rows that it has kept.
        if self.record.step < self._least_gap:
            self._blend(1)
        for weight in self.embedding.parameters():
            if weight.numel() and not all(abs(end) < LARGEST for end in map(float, weight.detach().aminmax())):
                raise self._diverged("its weights are no longer finite numbers of a usable size")

    def _diverged(self, sign: str) -> DivergedError:
        rate = self.chosen["lr"]
        return DivergedError(
            f"Training diverged by step {self.record.step:,}: {sign}. No metric is given for such a model. "
            f"Try a lower learning rate, such as --lr {min(rate / 10, 0.1):g}, or leave lr to its default."
        )

    def _tensors(self) -> dict[str, Tensor]:
        groups = {"live": self.embedding.state_dict(), "optimizer": self.optimizer.state}
        groups |= {"average": self.result.state_dict()} if self.settings.average else {}
        return {f"{group}.{name}": tensor for group, tensors in groups.items() for name, tensor in tensors.items()}

    def checkpoint(self) -> dict[str, Tensor]:
        generators = {"random.cpu": torch.get_rng_state()}
        if self.device.type != "cpu":
            generators[f"random.{self.device.type}"] = torch.get_device_module(self.device).get_rng_state(self.device)
        return self._tensors() | generators

    def take_over(self, other: "Trainer") -> None:
        """Start from another's result, with its optimiser's state."""
        self.embedding.load_state_dict(other.result.state_dict())
        self._blend(1)
        for name, tensor in self.optimizer.state.items():
            tensor.copy_(other.optimizer.state[name])

    def restore(self, checkpoint: Mapping[str, Tensor], record: Record) -> None:
        self.record = record
        for name, tensor in self._tensors().items():
            tensor.copy_(checkpoint[name])
        torch.set_rng_state(checkpoint["random.cpu"].clone())
        if self.device.type != "cpu" and (state := checkpoint.get(f"random.{self.device.type}")) is not None:
            torch.get_device_module(self.device).set_rng_state(state.clone(), self.device)


def _power_of_two(limit: int) -> int:
    """The largest that does not exceed the limit, and 1 at least."""
    return 1 << (max(1, limit).bit_length() - 1)
