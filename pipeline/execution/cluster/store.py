"""Shared data in Ray's object store. An array goes in once, however many shared objects hold it."""

import pickle
from typing import Any

import numpy as np
import ray

LARGE_BYTES = 1 << 16

# A pickle, then the large arrays that it leaves out. Whatever is large is in the object store.
Parcel = list[bytes | ray.ObjectRef]


class Store:
    def __init__(self) -> None:
        self._parcels: dict[str, Parcel] = {}
        # By address and size. Holding the array keeps its address from being reused.
        self._arrays: dict[tuple[int, int], tuple[np.ndarray, ray.ObjectRef]] = {}

    def parcel(self, key: str, data: Any) -> Parcel:
        if key not in self._parcels:
            parts = []

            def is_kept_inline(buffer: pickle.PickleBuffer) -> bool:
                array = np.frombuffer(buffer.raw(), np.uint8)
                if array.size >= LARGE_BYTES:
                    parts.append(self._reference(array))
                return array.size < LARGE_BYTES

            outline = ray.cloudpickle.dumps(data, protocol=5, buffer_callback=is_kept_inline)
            self._parcels[key] = [outline if len(outline) < LARGE_BYTES else ray.put(outline), *parts]
        return self._parcels[key]

    def _reference(self, array: np.ndarray) -> ray.ObjectRef:
        place = array.ctypes.data, array.size
        if place not in self._arrays:
            self._arrays[place] = array, ray.put(array)
        return self._arrays[place][1]


def unpacked(parcel: Parcel) -> Any:
    """On a worker. The large arrays are read-only views of the node's shared memory."""
    outline, *arrays = (part if isinstance(part, bytes) else ray.get(part) for part in parcel)
    return pickle.loads(outline, buffers=arrays)
