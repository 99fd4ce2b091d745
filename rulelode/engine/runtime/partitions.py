"""Rows in parts, wherever they are kept. Work goes to each part, and only its answer comes back.

A part is immutable plain data. Work must not refer to anything but its arguments: on a cluster it is pickled.
"""

import pickle
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from functools import reduce
from itertools import chain, islice
from operator import add
from typing import Any, Generic, TypeVar

import numpy as np

from rulelode.engine.runtime import memory
from rulelode.engine.runtime.temporary import TemporaryFile
from rulelode.engine.runtime.threads import in_threads

Part = TypeVar("Part")
New = TypeVar("New")
Answer = TypeVar("Answer")
_HELD_SHARE = 0.1  # of the memory limit, for one set of parts; a job has up to four at a time
_ALIGNMENT = 64


class Partitions(ABC, Generic[Part]):
    is_remote = False
    n_slots = 1  # groups that can be worked on at once

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def map(self, question: Callable[[Part], Answer]) -> Iterator[Answer]:
        """Each part's answer, in order."""

    @abstractmethod
    def map_partitions(
        self, work: Callable[[int, Part], tuple[New, Answer]], merge: Callable[[Answer, Answer], Answer] | None = None
    ) -> tuple["Partitions[New]", list[Answer]]:
        """A new part and an answer from each part and its number. With `merge`, the answers become one."""

    @abstractmethod
    def shuffle(
        self, split: Callable[[Part], Iterable[New]], work: Callable[[int, Iterable[New]], Answer], n_groups: int
    ) -> Iterator[Answer]:
        """Each part gives a piece for every group, and each group answers from its pieces."""

    @abstractmethod
    def __iter__(self) -> Iterator[Part]:
        """The parts themselves, brought here a few at a time."""

    def total(self, question: Callable[[Part], Answer]) -> Answer:
        return reduce(add, self.map(question))

    def derive(self, make: Callable[[Part], New]) -> "Partitions[New]":
        return self.map_partitions(lambda _, part: (make(part), None))[0]


class LocalPartitions(Partitions[Part]):
    """In memory up to a share of the limit, and beyond that in temporary files."""

    def __init__(self, parts: Iterable[Part] = ()) -> None:
        self._parts: list[Any] = []
        self._held = 0
        for part in parts:
            self._append(part, [])

    def __len__(self) -> int:
        return len(self._parts)

    def __iter__(self) -> Iterator[Part]:
        return (_loaded(part)[0] for part in self._parts)

    def map(self, question: Callable[[Part], Answer]) -> Iterator[Answer]:
        return in_threads(lambda part: question(_loaded(part)[0]), self._parts, ahead=1)

    def map_partitions(
        self, work: Callable[[int, Part], tuple[New, Answer]], merge: Callable[[Answer, Answer], Answer] | None = None
    ) -> tuple[Partitions[New], list[Answer]]:
        def run(number: int) -> tuple[New, Answer, list[_Mapping]]:
            part, mappings = _loaded(self._parts[number])
            return *work(number, part), mappings

        made: LocalPartitions[New] = LocalPartitions()
        answers: list[Answer] = []
        for part, answer, mappings in in_threads(run, range(len(self)), ahead=1):
            made._append(part, mappings)
            answers.append(merge(answers.pop(), answer) if merge and answers else answer)
        return made, answers

    def shuffle(
        self, split: Callable[[Part], Iterable[New]], work: Callable[[int, Iterable[New]], Answer], n_groups: int
    ) -> Iterator[Answer]:
        """The pieces wait on disk, and are read as their group's work comes to them."""

        def write(part: Part) -> tuple[TemporaryFile, np.ndarray]:
            pieces, starts = TemporaryFile(), np.zeros(n_groups, np.int64)
            with pieces.writing() as file:
                for group, piece in enumerate(split(part)):
                    starts[group] = file.tell()
                    pickle.dump(piece, file, protocol=5)
            return pieces, starts

        def read(pieces: TemporaryFile, start: int) -> Any:
            with pieces.path.open("rb") as file:
                file.seek(start)
                return pickle.load(file)

        if n_groups == 1:
            yield work(0, chain.from_iterable(self.map(lambda part: list(split(part)))))
            return
        written = list(self.map(write))
        for group in range(n_groups):
            yield work(group, (read(pieces, starts[group]) for pieces, starts in written))

    def _append(self, part: Part, mappings: list["_Mapping"]) -> None:
        if self._parts:  # most tables are one part, which needs no weighing up
            buffers: list[pickle.PickleBuffer] = []
            frame = pickle.dumps(part, protocol=5, buffer_callback=buffers.append)
            self._held += len(frame) + sum(buffer.raw().nbytes for buffer in buffers)
            if mappings or self._held > memory.share(_HELD_SHARE):
                self._parts.append(_Spilled(frame, buffers, mappings))
                return
        self._parts.append(part)


def peeked(batches: Iterable[Part]) -> tuple[Part | None, Iterator[Part]]:
    """The only batch, if there are no more; and all of them, none of which is held past its turn."""
    batches = iter(batches)
    ahead = list(islice(batches, 2))
    return ahead[0] if len(ahead) == 1 else None, chain((ahead.pop(0) for _ in range(len(ahead))), batches)


_Mapping = tuple[TemporaryFile, np.ndarray]


class _Spilled:
    """A part on disk. An array that it took over from a spilled part is not written again."""

    def __init__(self, frame: bytes, buffers: list[pickle.PickleBuffer], mappings: list[_Mapping]) -> None:
        self.places: list[tuple[TemporaryFile, int, int]] = []
        own = TemporaryFile()
        with own.writing() as file:
            for octets in (
                np.frombuffer(data, np.uint8) for data in (memoryview(frame), *(each.raw() for each in buffers))
            ):
                place = _place_among(octets, mappings)
                if place is None:
                    place = own, file.tell()
                    file.write(octets.data)
                    file.write(bytes(-len(octets) % _ALIGNMENT))
                self.places.append((*place, len(octets)))


def _place_among(octets: np.ndarray, mappings: list[_Mapping]) -> tuple[TemporaryFile, int] | None:
    for file, mapped in mappings:
        if 0 <= (offset := octets.ctypes.data - mapped.ctypes.data) < len(mapped):
            return file, offset
    return None


def _loaded(part: Any) -> tuple[Any, list[_Mapping]]:
    if not isinstance(part, _Spilled):
        return part, []
    mapped = {file: np.frombuffer(file.mapped(), np.uint8) for file in {file for file, _, _ in part.places}}
    frame, *buffers = (mapped[file][start : start + size].data for file, start, size in part.places)
    return pickle.loads(frame, buffers=buffers), list(mapped.items())
