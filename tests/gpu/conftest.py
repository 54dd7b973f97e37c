from tests.gpu.fixtures import backend, emulated, gpu

__all__ = ["backend", "emulated", "gpu"]
