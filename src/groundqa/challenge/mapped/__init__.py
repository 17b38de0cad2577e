"""A recording's map as a challenge scene, which knows what it is unsure of and has not seen.

`building` makes a `MappedScene` from a dataset, `selection` finds what a question may be about,
and `verdicts` says whether an answer is right, wrong or cannot be told.
"""
