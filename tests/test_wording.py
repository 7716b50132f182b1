import pytest

from pmuscan.wording import did_you_mean, near_names, one_typo_away, some_of

KNOWN = ["cpu-cycles", "cycles", "uncore_cha", "amdzen4", "UMask", "l1d_cache", "energy-pkg", "cpu_core", "imc_1_11"]


@pytest.mark.parametrize(
    ("name", "near"),
    [
        ("cycle", ["cycles", "cpu-cycles"]),
        ("cycels", ["cycles"]),
        ("ch", ["uncore_cha"]),
        ("Zen 4", ["amdzen4"]),
        ("umaks", ["UMask"]),
        ("c", []),
        ("", []),
        ("branches", []),
    ],
)
def test_a_wrong_name_gets_those_that_contain_it_or_else_look_like_it(name, near):
    assert near_names(name, KNOWN) == near
    assert near_names(name, iter(KNOWN), 1) == near[:1]


@pytest.mark.parametrize("name", ["energy_pkg", "ENERGY-PKG", "energy-pgk", "enrgy-pkg", "energyy-pkg", "enerji-pkg"])
def test_one_edit_is_a_typo_and_two_are_not(name):
    assert one_typo_away(name, KNOWN) == ([] if name == "enerji-pkg" else ["energy-pkg"])


@pytest.mark.parametrize("name", ["cmask", "l1i_cache", "l2d_cache", "amdzen5", "amdzen", "imc_11_1", "cycles"])
def test_an_edit_that_makes_real_names_is_no_typo(name):
    assert one_typo_away(name, KNOWN) == []


def test_the_phrases():
    assert did_you_mean(one_typo_away("cpu_cure", KNOWN)) == "; did you mean cpu_core?"
    assert did_you_mean([]) == ""
    assert (some_of("abca", 3), some_of("abcd", 3)) == ("a, b, c", "a, b, c and 1 more")
