"""A recording checked against itself.

`verdict.check_recording` runs the checks in order on a `sample.Sample` of frames: `depth` for what
the values mean, `clocks` for which cloud belongs to an image, `poses` for whether two frames'
clouds meet, and `placement` for whether a cloud meets its image.
"""
