"""Shows the most frequent words, given the output of `headrace run` on standard input."""

import json
import sys
from collections import Counter

# A table's topic holds updates, so the last record of a key is its count.
counts = Counter({record["key"]: record["value"] for record in map(json.loads, sys.stdin)})
if not counts:
    sys.exit("There were no counts to show")
print(f"{counts.total():,} words, {len(counts):,} of them different. The most frequent:")
for word, count in counts.most_common(10):
    print(f"{count:>8,}  {word}")
