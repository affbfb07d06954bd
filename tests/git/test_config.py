"""How settings are read from git's listing."""

import pytest

from git_agent_wt.errors import AgentwtError
from git_agent_wt.git.config import Config, settings


def read(key, *values):
    """The setting, from a config that has each of these values for it."""
    config = Config(f"agentwt.{key.lower()}\n{value}" for value in values)
    return getattr(config, settings()[f"agentwt.{key}"])


@pytest.mark.parametrize(
    ("key", "text", "value"),
    [
        ("lockTimeout", "45", 45),
        ("lockTimeout", " 45s ", 45),
        ("lockTimeout", ".5m", 30),
        ("lockTimeout", "1.5h", 5400),
        ("lockTimeout", "2d", 172_800),
        ("lockTimeout", "1w", 604_800),
        ("gcInterval", "never", None),
        ("gcInterval", "0", 0),
        ("trashDays", "0.25", 0.25),
        ("maxFileSize", "7", 7),
        ("maxFileSize", "2k", 2048),
        ("maxFileSize", "3M", 3 * 1024**2),
        ("maxFileSize", "1g", 1024**3),
        ("portBase", "1024", 1024),
        ("portBase", "65526", 65526),
        ("submodules", "YES", True),
        ("submodules", "off", False),
        ("submodules", "", False),
        ("onFailure", "keep", "keep"),
        ("branchPrefix", "", ""),
        ("branchPrefix", "agents/", "agents/"),
        ("link", "./web//cache/", ("web/cache",)),
    ],
)
def test_a_good_value(key, text, value):
    assert read(key, text) == value


BAD = {
    "lockTimeout": ["", "-1", "1e3", "inf", "5 m", "5y", "never", "9" * 10],
    "gcInterval": ["sometimes"],
    "trashDays": ["", "-1", "3d", "nan"],
    "maxFileSize": ["", "1.5m", "1t", "-1"],
    "portBase": ["1023", "65527", "2e4"],
    "poolSize": ["-1", "65", "²"],
    "submodules": ["maybe"],
    "onFailure": ["Keep", ""],
    "branchPrefix": ["-", "a b", "a..", "/"],
    "link": ["/abs", ".", "..", "a/../b", ".git", "a/.git/b", "a\nb"],
}


@pytest.mark.parametrize("key", BAD)
def test_a_bad_value_is_named_with_its_key(key):
    for text in BAD[key]:
        with pytest.raises(AgentwtError) as error:
            read(key, text)
        assert error.value.code == "bad-config"
        assert error.value.message.startswith(f"agentwt.{key} is '{text}', but must be ")


def test_every_default_is_a_good_value():
    defaults = {key: getattr(Config([]), name) for key, name in settings().items()}
    assert (defaults["agentwt.trashDays"], defaults["agentwt.setup"]) == (14, ())


def test_a_bad_setting_stops_no_other():
    assert Config(["agentwt.poolsize\nmany", "agentwt.idledays\n3"]).idle_days == 3


def test_only_the_last_value_counts():
    assert read("poolSize", "many", "2") == 2


def test_a_list_keeps_its_order_and_an_empty_value_clears_it():
    assert read("setup", "dropped", "", "first", "second\nline") == ("first", "second\nline")


def test_a_key_with_no_value_is_true():
    config = Config(["commit.gpgsign", "core.bare\n"])
    assert config.is_on("commit.gpgSign")
    assert not config.is_on("core.bare")
    assert not config.is_on("core.absent")


def test_letter_case_matters_only_in_a_subsection():
    config = Config(["branch.Fix.v1.merge\nupper", "branch.fix.v1.merge\nlower"])
    assert config.get("BRANCH.Fix.v1.Merge") == "upper"
    assert config.get("branch.fix.v1.merge") == "lower"
    assert config.get("branch.FIX.v1.merge") is None
