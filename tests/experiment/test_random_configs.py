"""A quick form of tests/config_survey.py."""

from support.random_configs import check


def test_random_configs_resume_rerun_and_agree_on_three_ranks(optional_shim, tmp_path):
    faults, refusals = check(range(12), tmp_path, optional_shim)
    assert faults == {}
    assert refusals.total() <= 6
