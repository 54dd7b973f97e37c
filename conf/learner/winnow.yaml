# Multiplies or divides the active weights by alpha after each mistake.
name: winnow
