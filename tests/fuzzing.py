"""Seeded damage to files. FAINTSIGHT_FUZZ multiplies the number of trials."""

import copy
import os
import random
import re

SCALE = int(os.environ.get("FAINTSIGHT_FUZZ") or 1)
_WORDS = [b"", b"-1", b"0", b"1e999", b"nan", b"1e308", b"9" * 5000, b"\xc2\xb2", b"\xff", b"\0", b"../x", b"[" * 2000]
_VALUES = [None, True, -1, 0, 2**70, 1e308, -1e308, 0.5, "", "x", "a\n", "\0", "../x", "9" * 5000, [], {}, [[]], [0]]


def damaged(content, trials, within=None):
    """Copies with a word replaced, a byte changed, a stretch dropped or repeated, or the end cut off."""
    words = list(re.finditer(rb"[\w.]+", content[:within]))
    for seed in range(trials * SCALE):
        rng = random.Random(seed)
        word, start = rng.choice(words), rng.randrange(len(content[:within]))
        end = start + rng.randrange(1, 40)
        yield rng.choice(
            [
                *[content[: word.start()] + rng.choice(_WORDS) + content[word.end() :]] * 4,
                content[:start] + rng.randbytes(1) + content[start + 1 :],
                content[:start] + content[end:],
                content[:end] + content[start:],
                content[:start],
            ]
        )


def altered(document, trials):
    """Copies of parsed JSON with one value, at any depth, replaced or removed."""
    for seed in range(trials * SCALE):
        rng, changed = random.Random(seed), copy.deepcopy(document)
        holder = changed
        while True:
            key = rng.choice(list(holder) if isinstance(holder, dict) else range(len(holder)))
            if not (isinstance(holder[key], (dict, list)) and holder[key] and rng.random() < 0.8):
                break
            holder = holder[key]
        if rng.random() < 0.15:
            del holder[key]
        else:
            holder[key] = copy.deepcopy(rng.choice(_VALUES))
        yield changed


def corrupted(content, trials, within=None):
    """For binary files: copies with a bit flipped, a field set to an extreme, a stretch blanked, or the end cut off."""
    for seed in range(trials * SCALE):
        rng = random.Random(seed)
        start = rng.randrange(len(content[: within if seed % 4 else None]))
        flipped = bytes([content[start] ^ 1 << rng.randrange(8)])
        patch = rng.choice([flipped] * 4 + [b"\0", b"\xff\xff", b"\xff\xff\xff\x7f", bytes(4), bytes(60), None])
        yield content[:start] if patch is None else content[:start] + patch + content[start + len(patch) :]
