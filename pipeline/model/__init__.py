"""A sweep's winner as a file, and predictions from it."""

from pipeline.model.model import Model, predict_file
from pipeline.model.storage import FORMAT_VERSION, load, save

__all__ = ["FORMAT_VERSION", "Model", "load", "predict_file", "save"]
