# A halfspace on real inputs and a disjunction on bits. A file has its own labels.
name: auto
