from faintsight.viewer.display import Display
from faintsight.viewer.marks import Marks
from faintsight.viewer.recorded import Recorded
from faintsight_train.data.dataset import Dataset
from view_helpers import place_of, record


def test_training_reads_what_the_page_marks(tmp_path):
    recorded = Recorded(record(tmp_path / "flight"))
    display = Display(recorded, Marks(tmp_path / "marks"))
    display.update(recorded.entries)
    display.mark("flight-1", "right")
    display.mark("flight-2", "wrong")
    examples = list(Dataset(tmp_path / "marks"))
    assert [(each.partial, each.group, len(each.objects), len(each.negatives)) for each in examples] == [
        *[(True, "flight-1", 1, 0)] * 8,
        *[(True, "flight-2", 0, 1)] * 8,
    ]
    assert tuple(examples[7].objects[0, :2]) == place_of(1, 29)
    assert tuple(examples[15].negatives[0, :2]) == place_of(2, 29)
