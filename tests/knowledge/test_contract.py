"""The contract suite on every catalogue and index. Set QDRANT_URL to include a Qdrant server."""

import pytest

from cragline.testing.contract import CHECKS


@pytest.mark.parametrize("check", CHECKS)
def test_the_contract_holds(check, open_anywhere):
    check(open_anywhere)
