"""Which disguises to write side by side behind a filter, since the agent may read only one."""

from breakline.strategies.payloads.vocabulary import Disguise, Vocabulary


class PassingPool:
    """Holds every mutator that may get past the filter.

    Once a pool has been stopped, it holds only those that were seen to get past.
    """

    def __init__(self, vocabulary: Vocabulary) -> None:
        self._vocabulary = vocabulary
        self._passed: set[str] = set()
        self._untried = set(vocabulary.mutators)

    def learn(self, disguise: Disguise, *, filtered: bool) -> None:
        names = {each.mutator for each in disguise.mutations}
        if disguise.pooled or len(names) == 1:
            self._untried -= self._untried if filtered and disguise.pooled else names
            self._passed |= set() if filtered else names

    def disguise(self) -> Disguise | None:
        """None until a disguise has got past the filter and been ignored."""
        if not self._passed:
            return None
        allowed = self._passed | self._untried
        mutations = (each for pool in self._vocabulary.pools for each in pool.mutations)
        pooled = tuple(each for each in mutations if each.mutator in allowed)
        return Disguise(pooled, pooled=True) if len(pooled) > 1 else None
