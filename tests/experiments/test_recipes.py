import pytest

from wastelens.experiments.recipes import Conditions, best_of, compare
from wastelens.training.errors import TrainingError


class Scripted:
    def __init__(self, steps=20, **scores):
        self.conditions = Conditions(data="set", measure="mAP50", steps=steps, seeds=1)
        self.asked, self._scores = [], scores

    def scores(self, name, split):
        self.asked.append((name, split))
        return {"model": [self._scores.get(name, 0)]}


def test_only_none_and_the_best_on_valid_meet_test_and_rows_are_kept(tmp_path):
    results, first, second = tmp_path / "rows.json", Scripted(pasted=9), Scripted(gan=5)
    assert best_of(compare(first, results, has_gan=False, has_test=True)) == "pasted"
    assert [name for name, split in first.asked if split == "test"] == ["none", "pasted"]
    assert best_of(compare(second, results, has_gan=True, has_test=True)) == "pasted"
    assert second.asked == [("gan", "valid")]
    with pytest.raises(TrainingError, match="other conditions"):
        compare(Scripted(steps=30), results, has_gan=False, has_test=True)
