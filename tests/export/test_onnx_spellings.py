"""The graph's patterns, run in ONNX Runtime, against the reader's own comparison of texts."""

# ruff: noqa: RUF001
import random
import sys
import unicodedata

import numpy as np

from separatrix._formats.onnx.tensors import Port, concat, graph_input, new_graph, op
from separatrix._formats.onnx.writing import write
from separatrix._tables.cells import normal_form
from separatrix._tables.columns import spellings
from tests.export.onnx_helpers import outputs_of, session_of


def assert_matched_by_key(texts):
    """Each key's pattern must match all the texts that have the key, and no other."""
    keys = sorted(set(map(normal_form, texts)))
    with new_graph("matches"):
        text = graph_input("text", object, 1)
        found = [op("RegexFullMatch", text.tensor, pattern=spellings.pattern_of([k])) for k in keys]
        graph = write([text], [Port("found", concat(found), bool, (len(keys),))], {})
    matches = outputs_of(session_of(graph), {"text": np.array(texts, object)[:, None]})["found"]
    matched = {
        t: np.array(keys, object)[row].tolist() for t, row in zip(texts, matches, strict=True)
    }
    assert matched == {t: [normal_form(t)] for t in texts}


def test_case_spacing_and_unicode_forms():
    words = ["Straße", "İstanbul", "ΟΔΟΣ", "Việt Nam", "서울", "ｶﾞｽ", "oﬃce", "№ 5", "½ m²", "It´s"]
    words += ["a b", "ab", "a.b", "a|b", "[a]", "a\\", "^$", "a\0", "x" + "." * 60, "s" * 61, ""]
    words += ["Mississippi™", "Henry Ⅷ", "𝐁𝐨𝐥𝐝", "🙂", "long " * 100]
    forms = [
        str.casefold,
        str.upper,
        lambda word: unicodedata.normalize("NFKD", word),
        lambda word: "\ufeff \t" + word.replace(" ", "\u00a0\u200b\n") + "\u3000",
        "\u200b".join,
    ]
    assert_matched_by_key([*words, *(form(word) for form in forms for word in words)])


def test_random_texts():
    rng = random.Random(0)
    texts = ["".join(rng.choices("sSßſfiﬁIⅡ .…é", k=rng.randrange(6))) for _ in range(300)]
    assert_matched_by_key(texts)


def test_numbers_are_equal_by_value_and_codes_are_not():
    texts = ["1", "+1", "1.0", "1,00", "1.", "01", "1e0", "10e-1", "0.1E1", "１", "-1", "-1.0"]
    texts += ["0", "-0", "0.0", ".0", "00", "0.5", ".5", ",50", "5e-01", "0.05", "007", "7", "10"]
    texts += ["1e3", "1E+03", "1000", "1,000", "1e15", "1e16", "1e-7", "0.0000001", "inf", "e1"]
    texts += ["12.5", "1.25e1", "125e-1", "1_0", "12345678901234567", "1e100", "+1e100"]
    assert_matched_by_key(texts)


def test_no_later_character_has_another_form():
    later = "".join(map(chr, range(spellings._CHARACTERS, sys.maxunicode + 1)))
    assert unicodedata.is_normalized("NFKD", later)
    assert later.casefold() == later
