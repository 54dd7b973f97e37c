"""Where a model's numbers lie in the arrays of `Models`. Both compilers read these as constants."""

# Planes of the state [models, planes, units, width]. A row holds weights, zeros, and the bias at BIAS_PAD
# from its end.
WEIGHTS = 0
RECENT, GRADIENT, FIRST, SECOND = 1, 2, 3, 4  # gradient descent: sums of c·x, and the optimiser's moments
EXPONENTS, NEGATED_EXPONENTS = 1, 2  # Winnow: for x and for 1 − x
BIAS_PAD = 16

# Columns of the tallies.
MISTAKES = 0  # wrong predictions
UPDATES = 1  # examples with a coefficient other than 0
STEPS = 2  # steps taken; for the perceptron, each example is one
PENDING = 3  # examples in the unfinished batch
STREAK = 4  # steps since the weights last changed
RECORD = 5  # the kept model's streak; for a pocket, its right answers
PASSES = 6
PHASE = 7
PASS_MISTAKES = 8
PASS_UPDATES = 9
CONSISTENT = 10
TALLIES = 11

# Phases. An audit is a pass that only measures.
LEARNING, AUDIT, LAST_AUDIT, DONE = 0, 1, 2, 3

# Columns of the settings.
NUMBERS = ("lr", "l1", "l2", "decay", "momentum", "beta2", "margin", "cut", "tol", "alpha", "theta")
LR, L1, L2, DECAY, MOMENTUM, BETA2, MARGIN, CUT, TOL, ALPHA, THETA = range(len(NUMBERS))
CHOICES = (
    "bias",
    "keep",
    "schedule",
    "batch_size",
    "steps",
    "epochs",
    "shuffle",
    "stops_on",
    "form",
    "classes",
)
HAS_BIAS, KEEP, SCHEDULE, BATCH_SIZE, STEPS_PLANNED, EPOCHS, SHUFFLE, STOPS_ON, FORM, CLASSES = range(
    len(CHOICES)
)

KEEPS = ("last", "average", "pocket", "survivor")
LAST, AVERAGE, POCKET, SURVIVOR = range(len(KEEPS))
NEVER, NO_UPDATE, NO_MISTAKE = 0, 1, 2  # the pass after which a learner stops
MONOTONE, BALANCED, DOUBLED = 0, 1, 2  # Winnow's forms

POWER_RANGE = 128  # Winnow looks up α^e for whole e of at most this size
