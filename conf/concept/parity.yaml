# The XOR of k bits, which no linear learner can represent.
name: parity
