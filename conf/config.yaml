# A group's file picks an option and may preset its keys. docs/config.md lists every key with its
# default, and `paclab sweep --cfg job` prints them all, resolved.
defaults:
  - learner: auto
  - data: auto
  - concept: auto
  - search: grid
  - executor: local
  - tracking: mlflow
  - _self_
  - experiment: null

device: auto
dtype: float32
seed: 0
out: null
