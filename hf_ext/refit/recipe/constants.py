"""Every tuned number of the recipe."""

WINDOW = 128  # tokens in a training sequence
SAMPLE_TOKENS = 4096  # in the replay data, and in the text that the head is calibrated on

# Matching the original model's hidden states
MATCHING_SHARE = 0.25  # of the run is the first stage
DEPTHS = 6  # evenly spaced blocks are compared; in the first stage, the lower half of them
MATCHED_PIECES = 192  # old tokens of a window, so that a step takes as long in every language
MATCHING_WEIGHT = 5.0
FIRST_PIECE = 0.35  # is added to an input row, as a share of how far the rows have moved

# The rows' optimizer. The input rates are in units of the old rows' standard deviation.
FEATURES = 512
BETAS = 0.8, 0.98
INPUT_RATE = 0.03
INPUT_SHARED_RATE = 1.7
HEAD_RATE = 0.9  # about the nats by which a step moves a logit, whatever the model's width
HEAD_SHARED_RATE = 0.03
HEAD_WHITENING = 0.35  # the preconditioner's power while the body learns; 0.5 whitens in full
RIDGE = 0.05  # of the median eigenvalue

# The head
OLD_ROWS = 2048  # the corpus's commonest old tokens learn too, and as many are sampled for the others
OLD_ROW_RATIO = 10.0  # they move freely where the new language varies this many times more than the old
SUPPRESSION = 5.0  # nats by which new tokens start lower in the old language
WIDEST_SWING = 10.0  # nats by which a token's later pieces may move its first logit

# The body
LORA_RANK = 16
LORA_GAIN = 10.0  # times the weights' standard deviation, so that one rate suits every model
LORA_RATE = 1.5e-3
BODY_RATE = 5e-5
DRIFT_WEIGHT = 32.0
AVOIDED_AXES = 128  # principal components of the replay data, which LoRA does not read

# Copying, and the head's last fit
COPY_LIST = 7  # tokens in a list that is said twice
COPY_WEIGHT = 0.2
FIT_PASSES = 3
FIT_SHARED_RATE = 0.01
SHRINKAGE = 0.15  # of the way back to the calibrated rows, which helps on other kinds of text
