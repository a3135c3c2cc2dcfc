import numpy as np
import pytest

from rtspeech.engine import Pipeline
from rtspeech.recognition.phones import PhoneSearch
from tests.recognition.scripted import COMPILER, MODEL, PERIOD, phone_track, scores_of

SCRIPT = (1.3, "she went out", 0.9, "by the way")


@pytest.mark.parametrize("guided", [False, True])
@pytest.mark.parametrize(("lag", "every", "grace"), [(16, None, 0), (30, None, 0), (24, 200, 0), (24, 200, 400)])
def test_rows_tile_time_up_to_the_lag(guided, lag, every, grace):
    search = PhoneSearch(MODEL, COMPILER.dictation().network if guided else None, lag, every, grace=grace)
    pipeline, rows = Pipeline([search], inputs=["scores"]), []
    for n, frame in enumerate(scores_of(*SCRIPT), 1):
        rows += pipeline.push(frame)["phones"].tolist()
        due = n * PERIOD - search.lookahead
        assert (rows[-1][2] if rows else 0) >= due - due % (every or PERIOD)
    phone, start, end, continues = np.array(rows + pipeline.flush()["phones"].tolist()).T
    assert (np.append(0, end[:-1]) == start).all()
    assert (end > start).all()
    assert np.array_equal(np.repeat(phone, (end - start) // PERIOD), phone_track(*SCRIPT))
    assert continues.any()
    assert (phone[continues == 1] == phone[np.roll(continues, -1) == 1]).all()
