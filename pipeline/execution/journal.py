"""The append-only file of finished shards.

A record is one line, `CRC JSON`, then the bytes of its arrays in C order. The JSON holds the shard's
`key`, `stage` and `device`, and `arrays`, a list of `[name, dtype, shape]`. CRC is the CRC-32 of the
JSON and the bytes, as eight hexadecimal digits. The first damaged record ends the journal.
"""

import collections
import json
import math
import os
import threading
import time
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from pipeline.errors import Stopped
from pipeline.execution.shard import Arrays

SYNC_SECONDS = 10  # the most work that a power cut can cost; a killed process loses none


class Journal:
    """Finished shards by key. Only offsets stay in memory. Any thread may close it."""

    def __init__(self, path: Path) -> None:
        self.devices: collections.Counter[str] = collections.Counter()
        self._offsets: dict[str, int] = {}
        self._lock = threading.Lock()
        self._synced = time.monotonic()
        self._end = 0
        self._writer = path.open("ab", buffering=0)
        self._reader = path.open("rb")
        self._index()

    def __contains__(self, key: str) -> bool:
        return key in self._offsets

    def __len__(self) -> int:
        return len(self._offsets)

    def append(self, key: str, stage: str, device: str, arrays: Arrays) -> None:
        layout = [[name, array.dtype.str, array.shape] for name, array in arrays.items()]
        header = {"key": key, "stage": stage, "device": device, "arrays": layout}
        line = json.dumps(header, separators=(",", ":")).encode() + b"\n"
        body = b"".join([line, *(array.tobytes() for array in arrays.values())])
        record = memoryview(b"%08x " % zlib.crc32(body) + body)
        with self._lock:
            self._check_open()
            written = 0
            while written < len(record):
                written += self._writer.write(record[written:])
            self._remember(header, self._end + written)
            if time.monotonic() - self._synced > SYNC_SECONDS:
                os.fsync(self._writer.fileno())
                self._synced = time.monotonic()

    def read(self, key: str) -> Arrays:
        with self._lock:
            self._check_open()
            self._reader.seek(self._offsets[key])
            arrays = {}
            for name, dtype, shape in json.loads(self._reader.readline()[9:])["arrays"]:
                arrays[name] = np.empty(shape, dtype)
                self._reader.readinto(arrays[name].reshape(-1).view(np.uint8).data)
            return arrays

    def close(self) -> None:
        with self._lock:
            self._writer.close()
            self._reader.close()

    def _check_open(self) -> None:
        if self._writer.closed:
            raise Stopped

    def _remember(self, header: dict[str, Any], end: int) -> None:
        self._offsets[header["key"]] = self._end
        self.devices[header["device"]] += 1
        self._end = end

    def _index(self) -> None:
        """Finds the intact records, and cuts off what follows them."""
        size = os.fstat(self._reader.fileno()).st_size
        with open(self._reader.name, "rb") as file:
            while line := file.readline():
                try:
                    header = json.loads(line[9:])
                    length = sum(np.dtype(kind).itemsize * math.prod(s) for _, kind, s in header["arrays"])
                except (ValueError, TypeError, KeyError):
                    break
                if not 0 <= length <= size:
                    break
                if line[:9] != b"%08x " % zlib.crc32(file.read(length), zlib.crc32(line[9:])):
                    break
                self._remember(header, file.tell())
        self._writer.truncate(self._end)
