import re
from collections import Counter


def count(text: str) -> list[tuple[str, int]]:
    words = re.findall(r"[^\W\d_]+", text)
    return Counter(words).most_common()
