import pytest

from pmuscan.abi.pmunames import fold_names


@pytest.mark.parametrize(
    ("names", "folded"),
    [
        ("uncore_cha_0 uncore_cha_1 uncore_cha_2 uncore_cha_5", "uncore_cha_{0..2,5}"),
        ("ali_drw_21000 ali_drw_a1000", "ali_drw_{21000,a1000}"),
        ("armv8_cortex_a55 armv8_cortex_a78", "armv8_cortex_a55 armv8_cortex_a78"),
        ("armv8_neoverse_e1 armv8_neoverse_e2", "armv8_neoverse_e1 armv8_neoverse_e2"),
    ],
)
def test_instances_fold_and_products_do_not(names, folded):
    assert fold_names(names.split()) == folded.split()
