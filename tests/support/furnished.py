"""Scripted models that know the scene's boxes by everyday names, so that a run can find them."""

from tests.support.scripted_perception import ScriptedPerception

BOX_OF = {"chair": "red box", "table": "green box"}


class FurnishedPerception(ScriptedPerception):
    """`detects` and `names` say which box the detector and the namer take each name for."""

    def __init__(self, detects=BOX_OF, names=BOX_OF):
        super().__init__()
        self._detects, self._names = detects, names

    def detect(self, jpeg, queries, region=None):
        return super().detect(jpeg, [self._detects.get(query, "") for query in queries], region)

    def score_names(self, jpeg, regions, names):
        return super().score_names(jpeg, regions, [self._names.get(name, "") for name in names])
