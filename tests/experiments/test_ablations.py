import pytest

from tests.support.training import write_yolo
from wastelens.augmentation.making import Supplies
from wastelens.experiments import ablations
from wastelens.experiments.ablations import Conditions, Row
from wastelens.experiments.tables import Table
from wastelens.learning.datasets.reading import read_folder
from wastelens.vision.bundles import SHIPPED_DETECTOR


def test_a_row_with_gan_scenes_gets_its_pairs_steps(tmp_path, monkeypatch):
    def stop(plan, _):
        raise StopIteration(plan.recipe)

    conditions = Conditions(data="blocks", cpu_minutes=1, input_side=64, seed=0)
    scores = dict.fromkeys(Row.model_fields, 0)
    seen = {"yolo-ec": 320, "efficientnet-se": 480, "yolov4": 160}
    rows = {name: Row(**scores | {"images_seen": count}) for name, count in seen.items()}
    Table(conditions=conditions, rows=rows).save(results := tmp_path / "rows.json")
    monkeypatch.setattr(ablations, "made_photos", lambda *_, count: [])
    monkeypatch.setattr(ablations, "train", stop)
    dataset = read_folder(write_yolo(tmp_path / "blocks"))
    supplies = Supplies(dataset, SHIPPED_DETECTOR, 1, gan=tmp_path)
    with pytest.raises(StopIteration) as stopped:
        ablations.ablate("yolo-ec", supplies, conditions, tmp_path, results)
    recipe = stopped.value.value
    assert (recipe.steps * recipe.batch_size, recipe.minutes) == (320, None)
