"""Recordings as calibrated frames.

`registry.open_source` opens a recording as a `source.FrameSource`, whose `load` gives a
`frame.CalibratedFrame`. `locate` finds a recording by name, and `summary` says what it holds and
lacks. Each format is one file or package in `formats`; what only message logs need is in `streams`.
"""
