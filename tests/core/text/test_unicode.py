import json

from tools import unicode_classes


def test_the_class_tables_have_not_drifted_from_the_library():
    saved = json.loads(unicode_classes.TARGET.read_text())
    drifted = [name for name, ranges in unicode_classes.classes().items() if saved[name] != ranges]
    assert not drifted, "run `python -m tools.unicode_classes`"
