"""Train the network of `--compensate enhance`: `python scripts/train_imputation.py CORPUS... --noises FOLDER`.

A CORPUS is anything that `rtspeech train acoustic` reads, in English: `tiny` aligns it. Needs torch.
"""

import argparse
from pathlib import Path

from rtspeech.compensation.imputation import BUNDLED_IMPUTATION
from rtspeech.hmm.acoustic import load_acoustic_model
from rtspeech.training.corpus import read_corpora
from rtspeech.training.imputation import train_imputation
from rtspeech.training.listener import align_corpus

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", nargs="+", type=Path)
    parser.add_argument("--noises", type=Path)
    parser.add_argument("--steps", type=int, default=5000)
    parser.add_argument("-o", "--output", type=Path, default=BUNDLED_IMPUTATION)
    options, tiny = parser.parse_args(), load_acoustic_model("tiny")
    speech, base = align_corpus(read_corpora(options.corpora), tiny), load_acoustic_model("base")
    train_imputation(speech, tiny.scorer, base.scorer, options.noises, options.output, options.steps)
