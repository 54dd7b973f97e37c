# A threshold function with whole-number weights.
name: threshold
