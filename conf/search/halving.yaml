# Successive halving over epochs.
name: halving
