"""Two hosts with no shared disk: network namespaces, each with its own folder and cache."""

from tests.integration.training import test_two_hosts as in_integration
from tests.integration.training.test_two_hosts import assert_trains_and_resumes

hosts = in_integration.hosts
flags = in_integration.flags


def test_a_rank_may_be_silent_for_two_minutes(hosts, flags, toy_run):
    assert_trains_and_resumes(hosts, flags, toy_run, held_up=120)
