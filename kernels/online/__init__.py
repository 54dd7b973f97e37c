"""One model a team, learning example by example."""

from kernels.online.models import Models

__all__ = ["Models"]
