# At least r of k bits.
name: r_of_k
