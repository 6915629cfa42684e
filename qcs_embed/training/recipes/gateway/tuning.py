"""The gateway network's tuned numbers. Gains are for an ECG behind a 9/7 wavelet, at equal training time."""

# The shape. Twice the samples at a position lost 0.3 dB. Half of them, dilation, or a mark of the place within the
# window gained nothing.
WIDTH, LAYERS = 64, 6
MOST_CELLS = WIDTH // 3  # samples at one position: the first layer's three positions must fit the width
CLAMP_IN_RMS = 2.5  # a wider clamp gains under 0.01 dB, and only loosens the bound
SLOPE_CELLS = 64  # what a slope of one RMS error becomes, so that those of 512 still fit

# When to try.
LEAST_EFFORT = 0.1  # below it, importing torch and setting the step again take longer than the steps
AMPLE_SAMPLES = 200_000  # with fewer, it soon learns the recording by heart...
LEAST_SAMPLES = 16_000  # ...but under a deadline a chain leaves so much that it still saves 7% on a room's climate
TRIAL_STEPS = 500
MOST_GAIN_DB = 3  # no recording has shown more
LEAST_TRIAL_DB = 0.08  # Gaussian noise shows less
FINAL_OVER_TRIAL, LATE_GAIN_DB = 1.3, 0.5  # the whole training gains about this times the trial's gain, and this more

# The descent.
STEPS, LEARNING_RATE = 3000, 5e-3  # twice the steps gain under 0.05 dB; at twice the rate, all units can die
FEW_STEPS = 1000  # on a short recording
CROPS, CROP_POSITIONS = 8, 128  # in one batch
RESIDUAL_GAIN = 0.5  # of torch's initial weights, where the input is added too

# The examples: runs of the training data through the chain's own C.
POOL_STEPS = 500  # on one pool; then other runs give other errors
POOL_SAMPLES, RUN_SAMPLES, LEAST_RUN_WINDOWS = 1 << 21, 1 << 14, 16
LOG_GAIN = 0.05  # a deviation: enough to move each coefficient across the quantizer's steps
ODD_SHARE = 0.06  # of the runs get steps, spikes, hum, noise or much gain, so that it learns to leave those alone
ODD_SIZES = (0.03, 10)  # of the disturbance, in deviations of the signal
EVENT_ROWS = 500  # between steps or spikes, on average
