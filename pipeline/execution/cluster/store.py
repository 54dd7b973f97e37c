"""Shared data in Ray's object store. An array goes in once, however many shared objects hold it."""

import functools
import pickle
from typing import Any

import numpy as np
import ray

LARGE_BYTES = 1 << 16
OBJECTS_KEPT = 32  # by a worker, with whatever they have cached


class Store:
    def __init__(self) -> None:
        self._objects: dict[str, ray.ObjectRef] = {}
        # By address and size. Holding the array keeps its address from being reused.
        self._arrays: dict[tuple[int, int], tuple[np.ndarray, ray.ObjectRef]] = {}

    def reference(self, key: str, data: Any) -> ray.ObjectRef:
        if key not in self._objects:
            parts = []

            def is_kept_inline(buffer: pickle.PickleBuffer) -> bool:
                array = np.frombuffer(buffer.raw(), np.uint8)
                if array.size >= LARGE_BYTES:
                    parts.append(self._array_reference(array))
                return array.size < LARGE_BYTES

            outline = ray.cloudpickle.dumps(data, protocol=5, buffer_callback=is_kept_inline)
            self._objects[key] = ray.put((outline, parts))
        return self._objects[key]

    def _array_reference(self, array: np.ndarray) -> ray.ObjectRef:
        place = array.ctypes.data, array.size
        if place not in self._arrays:
            self._arrays[place] = array, ray.put(array)
        return self._arrays[place][1]


@functools.lru_cache(OBJECTS_KEPT)
def fetched(reference: ray.ObjectRef) -> Any:
    """On a worker. The large arrays are read-only views of the node's shared memory."""
    outline, parts = ray.get(reference)
    return pickle.loads(outline, buffers=ray.get(parts))
