"""Reading the answer in a model's reply. A reply that is open to two readings gives none.

`choices.read_choice`, `quantities.read_number` and `points.read_point` each read one type of
answer. `markup` finds the part of a reply that holds it, `notation` knows how numbers and units are
written, and `topic` tells whether a sentence is about what was asked.

An exported lmms-eval task carries a copy of this package, with `chat.letters` and `chat.points`, so
it may import only those and the standard library.
"""
