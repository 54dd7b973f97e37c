# Every combination of the axes.
name: grid
