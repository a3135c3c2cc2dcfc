"""Files that earlier releases saved still open."""

import numpy as np
import pytest

from rtspeech import Recognizer
from rtspeech.engine import store
from rtspeech.errors import ModelError
from rtspeech.recognition.adaptation import Adaptation

SPECTRUM = {"Spectrum": "frame[512] re[257] im[257] scratch[1056]"}
MEAN = "count[1] level[1] peak[1] floor[1]"
NOISE = "silence[24] level[24] floor[24] peak[24] smoothed[24] block_minimum[24] older_minimum[24] minima[120]"
ENHANCE = {
    **SPECTRUM,
    "NoiseEstimate": NOISE,
    "FrameCoder.analysis": "noise.level[96] frame[512] mean_level[1]",
    "Imputer": "joint[192] output[48]",
    "MeanNormaliser": f"mean[13] {MEAN}",
}
ADAPTED = {
    "AdaptiveScorer.mllr.transforms": "moments[76440] targets[5460] weights[5460] n_frames[10]",
    "AdaptiveScorer.mllr": "regressors[1792] terms[42] no_prior[14]",
    "AdaptiveScorer.vts": "channel[13] noise[13] noise_variance[39] offsets[26] evidence[26] no_offsets[26] "
    "information[676] log_factors[39] factor_information[39] noise_bands[24] derivative[26] shifts[3072] "
    "shares[3072] cosines[3200] sources[10112] jacobian[1664]",
    "AdaptiveScorer": "pull[39] clean_frame[39]",
}
NETWORK = {"MeanNormaliser": f"mean[40] {MEAN}", "NeuralScorer": "history[12544] x[256] mixed[256] hidden[4096]"}


@pytest.mark.parametrize(
    ("options", "stages"),
    [
        ({}, SPECTRUM | NETWORK),
        ({"model": "tiny"}, ENHANCE | {"GmmScorer": "log_densities[15200]"}),
        ({"model": "tiny", "compensate": "enhance+mllr"}, ENHANCE | ADAPTED),
    ],
)
def test_what_was_learnt_is_kept(tmp_path, options, stages):
    names = [f"{stage}.{field}" for stage, fields in stages.items() for field in fields.split()]
    old = {name: np.full(int(name.split("[")[1][:-1]), i + 1.0) for i, name in enumerate(names)}
    store.save(tmp_path / "old.rtm", Adaptation.of(list(old.items())))
    recognizer = Recognizer(grammar=["yes"], **options)
    recognizer.load_adaptation(tmp_path / "old.rtm")
    recognizer.save_adaptation(tmp_path / "new.rtm")
    new = dict(store.load(tmp_path / "new.rtm", Adaptation).parts())
    for name in names:
        if name.startswith(("MeanNormaliser", "NoiseEstimate", "AdaptiveScorer.mllr.transforms")):
            np.testing.assert_array_equal(new[name], old[name])
    with pytest.raises(ModelError, match="another acoustic model"):
        Recognizer(grammar=["yes"], model="tiny", compensate="vts").load_adaptation(tmp_path / "old.rtm")
