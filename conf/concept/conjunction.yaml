# The AND of k bits.
name: conjunction
