import pytest

from git_agent_wt.verbs.cleaning import ExitRequest, RmRequest


def test_a_request_has_defaults_and_is_copied_with_changes():
    request = ExitRequest(names=["w"])
    forced = request.replace(force=2)
    assert (request.force, request.allow, request.group, request.dry_run) == (0, (), None, False)
    assert (forced.names, forced.force, forced.remove) == (["w"], 2, False)
    assert RmRequest().remove


def test_a_misspelt_field_is_refused():
    with pytest.raises(TypeError, match="no field dryrun"):
        RmRequest().replace(dryrun=True)
