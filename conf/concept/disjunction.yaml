# The OR of k bits.
name: disjunction
