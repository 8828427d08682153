import pytest

from trimtab.support.ahead import one_ahead


@pytest.mark.parametrize("threads", [1, 2])
def test_items_come_in_order_and_then_the_error(threads):
    def items():
        yield from (0, 1)
        raise ValueError("damaged")

    ahead = one_ahead(items(), threads)
    assert [next(ahead), next(ahead)] == [0, 1]
    with pytest.raises(ValueError, match="damaged"):
        next(ahead)


def test_only_one_item_is_made_before_it_is_needed():
    items = iter(range(10))
    ahead = one_ahead(items, threads=4)
    assert next(ahead) == 0
    ahead.close()
    assert next(items) == 2
