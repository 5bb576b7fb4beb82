"""The policy's constants, each with its reason. Times are shares of the search's length."""

# The opening
LEARNERS_BEFORE_HEURISTICS = 4  # so that even a short search has a few to blend
HEURISTICS_TIME = 0.04  # their trees matter less than the learners do
TRIALS_PER_HEURISTIC = 7  # the same, where trials are counted
START_TIME = 0.02  # a nested start has as many trees as fit in this
DEAR = 0.08  # a flat start that takes longer waits; the best nested learner grows to this
CHEAP = 0.01  # a family that has taken less gets all its starts, whatever its loss
PROMISING = 1.6  # times the best loss: on text or codes, a family within it gets its starts
PROMISING_IF_UNSUITED = 1.1  # as there most learners for numbers are hopeless
NOISE = 5.0  # of a summed loss
TUNING_WITH_MANY_CLASSES = 0.15, 0.5  # the opening pauses, as its last starts are very dear
# On text or codes it pauses whenever the leader has had less than a share of the time so far.
LEADER_TIME, LEADER_KNOWN = 0.15, 0.3

# Tuning
EXPLORING = 0.25  # of the trials, which are TPE's. The others are small steps from a leader
GUESS_TIME = 0.25  # of a trial's usual time, for TPE's guess at a learner that does not lead
STRONG = 3  # the learners that count as leading
STEP = 0.17  # of a setting's range
GREED = 4  # a family's claim on time falls as its loss to this power
GREED_IF_MIXED = 12  # as there the cheap learners are the hopeless ones
HEAD_START = 0.005  # added to each family's time, so that the cheapest does not take every trial
TRIES = 40  # proposals, after which nothing new is left
TRIES_BY_TPE = 2  # it is slow, and would guess the same again; later guesses are random
TRIES_PER_LEADER = 4  # before its claim passes to the next
TRIES_PER_MOVE = 10  # before a tree's neighbours count as used up, and it is moved further

# Trees
FIRM = 0.9  # a blend gains only luck from breaking up a group with this much support
FEW_TREES = 3  # are all tried, and need no heuristic
TREES_FROM = 0.83  # until then, better multi-class learners gain more than better trees
PAIRWISE_GAIN = 0.6  # of its flat loss: what a pairwise learner may reach with nodes of its own
# A tree that is chosen with the validation rows in view flatters its trials, the more so the fewer
# rows each class has. Nested learners choose theirs from the training rows.
FEW_ROWS = 25  # for each class
MANY_CLASSES, AMPLE_ROWS = 30, 200
