import pytest

from wastelens.vision.categories import DEFAULT_CATEGORIES
from wastelens.vision.rules import (
    RuleSetError,
    load_rule_set,
    parse_rule_set,
    rule_set_text,
    shipped_rule_sets,
)

FOUR_STREAM = rule_set_text("four-stream")


@pytest.mark.parametrize(
    "name", ["four-stream", "england", "germany", "us-single-stream", "south-korea"]
)
def test_shipped_sets_are_complete(name):
    rules = load_rule_set(name)
    assert name == rules.name in shipped_rule_sets()
    assert rules.simplifies
    assert all(map(rules.names, (*DEFAULT_CATEGORIES, "wood", "leather", "ceramic")))
    assert rules.stream_of("battery") not in (rules.fallback, rules.stream_of("metal"))


@pytest.mark.parametrize(
    ("name", "category", "grade", "stream"),
    [
        ("four-stream", "organic", "", "kitchen"),
        ("four-stream", "plastic", "film", "recyclable"),
        ("four-stream", "taught_by_a_site", "", "other"),
        ("south-korea", "plastic", "clear_pet_bottle", "clear_pet"),
        ("south-korea", "plastic", "", "plastic"),
        ("us-single-stream", "plastic", "film", "trash"),
    ],
)
def test_streams(name, category, grade, stream):
    assert load_rule_set(name).stream_of(category, grade) == stream


def test_a_file_as_windows_saves_it(tmp_path):
    text = FOUR_STREAM.replace("\n", "\r\n").replace('"e_waste"', '"E-Waste"')
    (tmp_path / "mine.toml").write_bytes(text.encode("utf-8-sig"))
    assert (
        load_rule_set(str(tmp_path / "mine.toml")).version == load_rule_set("four-stream").version
    )


def test_the_version_follows_what_the_rules_do():
    changed = FOUR_STREAM.replace('fallback = "other"', 'fallback = "kitchen"')
    assert parse_rule_set(changed).version != parse_rule_set(FOUR_STREAM).version


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"plastic"', '"plastics"', "no stream takes plastic"),
        ('["organic"]', '["organic", "glass"]', "glass is in both"),
        ('["organic"]', '["organic", "plastic/pet"]', "plastic has no grade 'pet'"),
        ('fallback = "other"', 'fallback = "bin"', "fallback 'bin'"),
        ("fallback", "fall_back", "fall_back"),
        ("[streams]", "[streams", "line"),
        ("[streams]", "deep = " + "[" * 5000, "not valid TOML"),
        ("[streams]", "#" * 70_000, "too large"),
    ],
    ids=lambda value: value[:20],
)
def test_mistakes_are_named(old, new, message):
    with pytest.raises(RuleSetError, match=message):
        parse_rule_set(FOUR_STREAM.replace(old, new))


def test_an_unknown_name_lists_the_known_ones():
    with pytest.raises(RuleSetError, match="germany"):
        load_rule_set("france")
