"""Arrays in, arrays out: the learners, their rules and the loops that run them on a CPU or GPU."""
