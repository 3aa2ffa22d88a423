import pytest

from cragline import Principal
from cragline.policies.access import Access, may_read


@pytest.mark.parametrize(
    ("principal", "access", "allowed"),
    [
        (Principal(tenant="acme"), Access(), True),
        (Principal(tenant="other"), Access(), False),
        (Principal(tenant="acme"), Access(roles=("hr",)), False),
        (Principal(tenant="acme", roles=["it", "hr"]), Access(roles=("hr", "legal")), True),
        (Principal(tenant="other", roles=["hr"]), Access(roles=("hr",)), False),
        (Principal(tenant="acme", roles=["HR"]), Access(roles=("hr",)), False),
        (Principal(tenant="acme", id="ann"), Access(roles=("hr",), users=("ann",)), True),
        (Principal(tenant="acme", id="hr", roles=["ann"]), Access(roles=("hr",), users=("ann",)), False),
        (Principal(tenant="acme", roles=["everyone", ""]), Access(users=("",)), False),
    ],
)
def test_a_reader_needs_the_tenant_and_one_role_or_their_own_name(principal, access, allowed):
    assert may_read(principal, "acme", access) is allowed
