"""The order of the rows in each epoch. It depends on the seed, the epoch and the row count alone."""

import numpy as np

from kernels.backends.cpu import CPU
from kernels.portable import Array, inline, kernel


@inline
def _mixed(bits: np.uint64) -> np.uint64:
    """SplitMix64's output function."""
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@kernel
def _permute(epochs: int, orders: Array, seed: np.uint64, first_epoch: int) -> None:
    """Fisher and Yates's shuffle, inside out."""
    for epoch in range(epochs):
        state = _mixed(_mixed(seed) + np.uint64(first_epoch + epoch))
        for i in range(orders.shape[1]):
            state += np.uint64(0x9E3779B97F4A7C15)
            j = ((_mixed(state) >> np.uint64(32)) * np.uint64(i + 1)) >> np.uint64(32)
            orders[epoch, i] = orders[epoch, j]
            orders[epoch, j] = i


def shuffled_orders(seed: int, first_epoch: int, epochs: int, rows: int) -> np.ndarray:
    """[epochs, rows], on the host. Epochs count from 0."""
    orders = np.empty((epochs, rows), np.uint32)
    CPU.bind(_permute)(epochs, orders, np.uint64(seed % 2**64), first_epoch)
    return orders


def epoch_order(seed: int, epoch: int, rows: int) -> np.ndarray:
    return shuffled_orders(seed, epoch, 1, rows)[0].astype(np.int64)
