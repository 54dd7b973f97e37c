# Normal, with mean zero.
name: gaussian
