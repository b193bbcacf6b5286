import sys
from pathlib import Path

from tally.count import count

for word, times in count(Path(sys.argv[1]).read_text(encoding="utf-8")):
    print(f"{times:5}  {word}")
