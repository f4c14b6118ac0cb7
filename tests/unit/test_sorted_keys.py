import random

from headrace._state.sorted_keys import SortedKeys


def test_a_page_has_the_keys_at_either_end_of_its_range_however_they_came():
    chance, keys, added = random.Random(1), SortedKeys(), []
    waiting = [number.to_bytes(2) for number in chance.sample(range(1 << 16), 12_000)]
    while waiting:
        count = 600 if len(added) == 6000 else 100
        keys.add(waiting[:count])
        added, waiting = sorted(added + waiting[:count]), waiting[count:]
        low, high = sorted(chance.choices(added, k=2))
        inside = [key for key in added if low <= key < high]

        assert len(keys) == len(added)
        assert sorted(keys.page(low, high, 5, reverse=False))[:5] == inside[:5]
        assert sorted(keys.page(low, high, 5, reverse=True))[-5:] == inside[-5:]
        assert sorted(keys.page(low, high, len(added), reverse=False)) == inside
