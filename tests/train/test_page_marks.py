import numpy as np

from faintsight.core.tracks import Track
from faintsight.viewer.heard import Heard, add_heard
from faintsight.viewer.label_file import Box
from faintsight_train.data.dataset import Dataset
from view_helpers import give_verdicts, opened, place_of, record


def test_training_reads_what_the_page_marks(tmp_path):
    flight, marks = record(tmp_path / "flight"), tmp_path / "marks"
    give_verdicts(flight, marks, flight_1="right", flight_2="wrong")
    opened(flight, marks)[1].draw("flight", 0, [Box(30.25, 40, 9, 5, "Boot / Kahn")], complete=True)
    add_heard(marks, Heard({"a-1": Track("a", 1, "point", 1, 1, 0, 0, 0, 1, 1, 1, 1)}))
    drawn, *marked = Dataset(marks)
    assert (drawn.partial, drawn.labels) == (False, ["Boot / Kahn"]) and np.allclose(drawn.objects, [30.25, 40, 9, 5])
    assert [(each.partial, each.group, len(each.objects), len(each.negatives)) for each in marked] == [
        (True, "flight", 1, 1)
    ] * 8
    assert (tuple(marked[7].objects[0, :2]), tuple(marked[7].negatives[0, :2])) == (place_of(1, 29), place_of(2, 29))
