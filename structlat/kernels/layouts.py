"""The numbers that templates and kernels agree on. Saved models depend on them."""

# The transducer.
VIEW, LOW, HIGH, ORDER, SOUNDS, TRAIT = range(6)  # the columns of a template
SLOT_BITS = 10  # of each letter in a state's history
PHONE_BITS = 12  # of each phone in a state's sounds
VOWEL_SHIFT, MARK_SHIFT = 24, 36

# The tagger: views of a token.
RAW, LOWER, PREFIX, SUFFIX, SHAPE, SHORT_SHAPE = range(6)
