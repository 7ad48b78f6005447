"""Counters and gauges whose series are fixed at the start."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import product
from typing import Literal

from prometheus_client import CollectorRegistry, Histogram, Metric
from prometheus_client.registry import Collector

PREFIX = "agentwatchd_"
Labels = tuple[str, ...]


class Series(Collector):
    """Serves every combination of the given label values, from zero, and no other.

    The values are a plain dict: the library's own counters take a lock and check labels on each use.
    """

    def __init__(
        self, kind: Literal["counter", "gauge"], name: str, meaning: str, /, **labels: Iterable[str]
    ) -> None:
        self.values: defaultdict[Labels, float] = defaultdict(float)
        self._kind, self._name, self._meaning = kind, PREFIX + name, meaning
        self._labels = {key: dict(zip(labels, key, strict=True)) for key in product(*labels.values())}

    def collect(self) -> Iterator[Metric]:
        family = Metric(self._name, self._meaning, self._kind)
        sample = f"{self._name}_total" if self._kind == "counter" else self._name
        for key, labels in self._labels.items():
            family.add_sample(sample, labels, self.values.get(key, 0))
        yield family


class Shelf:
    """Makes metrics, each registered as it is made."""

    def __init__(self) -> None:
        self.registry = CollectorRegistry()

    def counter(self, name: str, meaning: str, /, **labels: Iterable[str]) -> defaultdict[Labels, float]:
        self.registry.register(series := Series("counter", name, meaning, **labels))
        return series.values

    def gauge(self, name: str, meaning: str, /, **labels: Iterable[str]) -> defaultdict[Labels, float]:
        self.registry.register(series := Series("gauge", name, meaning, **labels))
        return series.values

    def histogram(
        self, name: str, meaning: str, buckets: Iterable[float], **labels: Iterable[str]
    ) -> dict[Labels, Histogram]:
        whole = Histogram(PREFIX + name, meaning, labels, buckets=tuple(buckets), registry=self.registry)
        return {key: whole.labels(*key) if key else whole for key in product(*labels.values())}


SHADOW = ("false", "true")  # Indexed by a bool.
NONE = "none"
