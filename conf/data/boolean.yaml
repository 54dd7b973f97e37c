# Independent bits.
name: boolean
