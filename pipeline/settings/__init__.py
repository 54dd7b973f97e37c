"""From Hydra overrides to a typed study."""
