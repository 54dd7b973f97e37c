# Winnow with a positive and a negative weight for each input.
name: winnow
variant: balanced
