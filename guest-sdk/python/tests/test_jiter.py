"""The stand-in for jiter, against jiter itself."""

import json
import random
import unittest

import jiter

from stipend_runtime.stand_ins.jiter import from_json

SCALARS = [None, True, False, 0, -12, 3.25, 1e-7, "", 'a"b\\', "é\n", "😀", "\\ud83d", "[{,:"]


def any_value(rng, depth):
    kind = rng.randrange(3) if depth else 0
    if kind == 1:
        return [any_value(rng, depth - 1) for _ in range(rng.randrange(4))]
    if kind == 2:
        return {
            f"{rng.choice(SCALARS)}{n}": any_value(rng, depth - 1) for n in range(rng.randrange(4))
        }
    return rng.choice(SCALARS)


class FromJson(unittest.TestCase):
    def test_every_prefix_parses_as_it_does_in_jiter(self):
        rng = random.Random(6)
        for _ in range(300):
            layout = {"indent": rng.choice([None, 1]), "ensure_ascii": rng.choice([True, False])}
            text = json.dumps({"value": any_value(rng, 3)}, **layout)
            for end in range(1, len(text) + 1):
                prefix = text[:end].encode()
                for mode in (True, "trailing-strings"):
                    expected = jiter.from_json(prefix, partial_mode=mode)
                    self.assertEqual(from_json(prefix, partial_mode=mode), expected, prefix)

    def test_a_prefix_is_an_error_unless_asked_for(self):
        with self.assertRaises(ValueError):
            from_json(b'{"a": 1')

    def test_nan_can_be_refused(self):
        with self.assertRaises(ValueError):
            from_json(b"[NaN]", allow_inf_nan=False)
