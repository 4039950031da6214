import json

import pytest

from separatrix._display.text import as_json, for_spreadsheet, for_terminal


@pytest.mark.parametrize("text", ["=1+1", "@SUM(A1)", "+cmd|x", "-2+3", " =A1"])
def test_a_formula_becomes_text(text):
    assert for_spreadsheet(text) == "'" + text


@pytest.mark.parametrize("text", ["+1", "-1.5e3", "+", "--", "<=50K", "a=b"])
def test_other_labels_are_left_alone(text):
    assert for_spreadsheet(text) == text


def test_control_characters_are_spelt_out():
    assert for_terminal("\x1b[31mé\n") == r"\x1b[31mé\n"


def test_json_is_strict():
    assert json.loads(as_json({"C": [float("inf")]})) == {"C": ["inf"]}
