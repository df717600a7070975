import pytest
from django.contrib.auth.models import Group
from django.core.exceptions import ImproperlyConfigured

from opsconsole.store import cache
from opsconsole.store.models import Revision


@cache.remembered
def group_names():
    return list(Group.objects.values_list("name", flat=True))


def test_what_is_remembered_costs_no_query_until_its_table_changes(transactional_db, django_assert_num_queries):
    cache.refresh()
    cache.refresh()
    assert group_names() == []
    with django_assert_num_queries(1):  # the stamp
        cache.refresh()
    with django_assert_num_queries(0):
        group_names()
    Group.objects.create(name="Finance")
    cache.refresh()
    assert group_names() == ["Finance"]


def test_a_database_that_was_set_up_with_another_secret_is_refused(transactional_db):
    cache.refresh()
    Revision.objects.update(secret_check="another")
    Group.objects.create(name="Finance")
    with pytest.raises(ImproperlyConfigured, match="another secret"):
        cache.refresh()
