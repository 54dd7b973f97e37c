# Winnow that zeroes the active weights on a false positive.
name: winnow
variant: winnow1
