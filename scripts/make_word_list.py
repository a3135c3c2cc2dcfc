"""Print the word list of text packets, from books with one sentence a line. A new list is a new format."""

import sys
from collections import Counter
from itertools import islice

from rtspeech.recognition.spelling import split_words
from rtspeech.recognition.text_files import numbered_lines
from rtspeech.vocoder.text import N_GROUPS

EVERY = 10  # lines; that is plenty to rank a few thousand words
PASSAGE_LINES = 500
MOST_USES_A_PASSAGE = 4  # for a word that few passages have, such as one novel's heroine

lines = (line for _, line in islice(numbered_lines(sys.argv[1]), 0, None, EVERY))
uses, passages, n_passages = Counter(), Counter(), 0
while passage := Counter(filter(str.isascii, split_words(" ".join(islice(lines, PASSAGE_LINES))))):
    uses.update(passage)
    passages.update(passage.keys())
    n_passages += 1
for word, n in passages.items():
    if n < n_passages / 2:
        uses[word] = min(uses[word], MOST_USES_A_PASSAGE * (n - 2))
print(*sorted(uses, key=lambda word: (-uses[word], word))[: 2**N_GROUPS - 1], sep="\n")
